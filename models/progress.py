"""The callback through which long work reports its progress, without knowing how that is shown."""

from collections.abc import Callable

# The stage's name, and the share of it that is done.
OnProgress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """For callers that show no progress."""
