"""Joins findings into episodes, each of which is one alert, and decides which findings a review covers.

A review covers what the officer saw, and the same behaviour running on. Anything else has to reach an officer
again: behaviour of another kind, behaviour that is much worse, and behaviour that goes on long after.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Protocol

from wakewatch.models.alerts import DURATION, Alert, chains
from wakewatch.wording import duration

SAME_ONSET = timedelta(minutes=2)
# A later finding is much clearer when its score is this many times nearer to 1.
CLEARER_FACTOR = 20.0


class Finding(Protocol):
    """A part of an episode, as a detector found it."""

    @property
    def mmsi(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def started_at(self) -> datetime: ...
    @property
    def ended_at(self) -> datetime: ...
    @property
    def score(self) -> float: ...
    @property
    def magnitude(self) -> float: ...
    @property
    def rule_zone(self) -> str | None: ...


@dataclass(frozen=True)
class Episodes:
    """How one detector's findings become alerts."""

    gap: timedelta = timedelta(minutes=30)  # findings this close are one episode
    # How long after a review the same behaviour is still covered. An officer on a later watch is told again.
    runs_on: timedelta = timedelta(hours=12)
    join: Callable[[Iterable[Any]], Iterable[Alert]] | None = None  # in the place of the usual way
    worse_factor: float = 3.0  # a finding of so many times the magnitude is much worse
    worse_if_clearer: bool = False  # for findings whose score is the only measure of most of them

    def alerts(self, findings: Iterable[Any]) -> Iterable[Alert]:
        return self.join(findings) if self.join else self._join_by_zone(findings)

    def _join_by_zone(self, findings: Iterable[Alert]) -> Iterator[Alert]:
        """An episode has the reason and the position of its finding with the highest score."""
        by_zone = defaultdict(list)
        for found in findings:
            by_zone[found.rule_zone].append(found)
        for episode in (episode for own in by_zone.values() for episode in chains(own, self.gap)):
            clearest = max(episode, key=lambda each: each.score)
            started_at, ended_at = episode[0].started_at, max(each.ended_at for each in episode)
            yield replace(
                clearest,
                started_at=started_at,
                ended_at=ended_at,
                reason=clearest.reason.replace(DURATION, duration(ended_at - started_at), 1),
                magnitude=max(each.magnitude for each in episode),
            )


@dataclass(frozen=True)
class Seen:
    """An alert as it was when it was reviewed."""

    kinds: Sequence[str]  # as raised, and as the officer corrected it
    started_at: datetime
    ended_at: datetime
    score: float
    magnitude: float
    rule_zone: str | None


def covered(
    findings: Sequence[Finding], seen: Seen, span: tuple[datetime, datetime], episodes: Episodes
) -> list[Finding]:
    """Those of one vessel's findings that belong to a reviewed alert, which has so far grown to `span`."""
    own = [found for found in findings if found.rule_zone == seen.rule_zone]
    # An early review sees only the start of a manoeuvre, and the score rises as the rest comes in.
    peak = max([seen.score, *(found.score for found in own if _overlap(found, seen) > timedelta())])

    def is_much_worse(found: Finding) -> bool:
        clearer = found.started_at >= seen.ended_at and CLEARER_FACTOR * (1 - found.score) < 1 - peak
        return found.magnitude > episodes.worse_factor * seen.magnitude or (
            clearer and episodes.worse_if_clearer
        )

    candidates = [
        found for found in own if -_overlap(found, seen) <= episodes.runs_on and not is_much_worse(found)
    ]
    same_kind = _joined([found for found in candidates if found.kind in seen.kinds], span, episodes.gap)
    known: list[Finding | Seen] = [seen, *same_kind]
    # Windows overlap, and a new model may name the same minutes differently.
    renamed = [
        found
        for found in candidates
        if found.kind not in seen.kinds
        and (
            abs(found.started_at - seen.started_at) <= SAME_ONSET
            or any(2 * _overlap(found, other) >= found.ended_at - found.started_at for other in known)
        )
    ]
    return same_kind + renamed


def _joined(findings: list[Finding], span: tuple[datetime, datetime], gap: timedelta) -> list[Finding]:
    """Those that join the span, directly or by way of each other."""
    since, until = span
    for found in sorted(findings, key=lambda each: each.started_at):
        if found.started_at <= until + gap:
            until = max(until, found.ended_at)
    for found in sorted(findings, key=lambda each: each.ended_at, reverse=True):
        if found.ended_at >= since - gap:
            since = min(since, found.started_at)
    return [found for found in findings if since <= found.started_at and found.ended_at <= until]


def _overlap(one: Finding | Seen, other: Finding | Seen) -> timedelta:
    """Negative by the time between them, where they do not overlap."""
    return min(one.ended_at, other.ended_at) - max(one.started_at, other.started_at)
