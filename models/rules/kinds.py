"""The rules, and how far in time each looks."""

from datetime import timedelta
from enum import StrEnum

from wakewatch.models.ais.windows import Windowing

# A rule looks at most an hour ahead of a step, and at most an hour back.
WINDOWING = Windowing(length_min=60, stride_min=60, least_steps=0, context_min=38)


class Rule(StrEnum):
    SPEED_LIMIT = "speed_limit"
    NO_ENTRY = "no_entry"
    CLOSURE_FISHING = "closure_fishing"
    TYPE_CHANGE = "type_change"
    SHARED_MMSI = "shared_mmsi"
    DARK = "dark"
    JUMP = "jump"


def kind_of(rule: Rule) -> str:
    """Of its alerts."""
    return "position" if rule == Rule.JUMP else rule.value


# Findings this close are one episode. What is wrong with an identity comes and goes with reception.
JOIN_GAP = dict.fromkeys(Rule, timedelta(minutes=30)) | {
    Rule.JUMP: timedelta(hours=3),
    Rule.CLOSURE_FISHING: timedelta(hours=3),
    Rule.TYPE_CHANGE: timedelta(hours=24),
    Rule.SHARED_MMSI: timedelta(hours=24),
}
# How long the same behaviour may go on after a review. An officer on a later watch is told again.
RUNS_ON = dict.fromkeys(Rule, timedelta(hours=12)) | {
    Rule.JUMP: timedelta(),  # each jump is an event of its own
    Rule.SPEED_LIMIT: timedelta(hours=2),
    Rule.TYPE_CHANGE: timedelta(hours=24),
    Rule.SHARED_MMSI: timedelta(days=7),
}
