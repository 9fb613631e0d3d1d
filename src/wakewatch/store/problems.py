"""Records what a run found wrong, for `reporting.health` to show until a later run finds it mended."""

from collections.abc import Collection, Mapping
from enum import StrEnum

from sqlalchemy import Connection

from wakewatch.store.session import run


class Problem(StrEnum):
    """By their names in `reporting.health`."""

    DETECTOR_DOWN = "detector down"
    LOCKED = "locked"
    LOW_DISK = "low disk"
    MISSING_REPORTS = "missing reports"
    THIN_FEED = "thin feed"


def record_problems(
    connection: Connection, problem: Problem, details: Mapping[str, str], minor: Collection[str] = ()
) -> None:
    """`details` are by subject, and replace all that was recorded of this problem.

    The `minor` subjects are mentioned, and do not turn `status` red.
    """
    row = {"subjects": list(details), "details": list(details.values()), "minor": list(minor)}
    run(connection, "health.record_problems", problem=problem.value, **row)
