"""The two detectors, each with models, verdicts and progress of its own."""

from enum import StrEnum


class Detector(StrEnum):
    ANOMALY = "anomaly"
    IMITATION = "imitation"


class Rules(StrEnum):
    """They have progress like a detector's, but no model."""

    RULES = "rules"


RULES = Rules.RULES
Watcher = Detector | Rules


def watcher_called(name: str) -> Watcher:
    return RULES if name == RULES else Detector(name)
