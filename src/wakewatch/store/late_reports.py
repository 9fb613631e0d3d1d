"""The reports that arrived after `score` had stopped looking at their hour."""

from sqlalchemy import Connection

from wakewatch.periods import HOUR
from wakewatch.store.session import run


def describe_late_reports(connection: Connection) -> str | None:
    """How many there are, and how to take them in. None if there are none."""
    reports, first, last = run(connection, "progress.too_late").one()
    if not reports:
        return None
    return (
        f"{reports:,} reports arrived too late to be scored. To take them in, run "
        f"`wakewatch rescore --since {first:%Y-%m-%dT%H:%M} --until {last + HOUR:%Y-%m-%dT%H:%M}`."
    )
