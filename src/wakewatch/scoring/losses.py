"""Stops a run from taking back verdicts in bulk, when the reports behind them have vanished.

A table that is being reloaded, or a clock that was set back, looks just like reports that were deleted on
purpose. Only the operator can tell which it is.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.periods import HOUR, Period
from wakewatch.store.session import run

# Correcting a vessel or two is no loss. Nor is thinning out a few repeats.
LEAST_VESSELS, VESSEL_SHARE, ALWAYS_MANY_VESSELS = 3, 0.05, 50
LEAST_REPORTS, REPORT_SHARE = 100, 0.2
CLOCK_STEP = timedelta(minutes=5)  # a clock that is merely corrected moves less


@dataclass(frozen=True)
class Counts:
    """Of one clock hour."""

    reports: int
    vessels: int


def seen_counts(connection: Connection, period: Period) -> dict[datetime, Counts]:
    """As the last run saw them, oldest first."""
    rows = run(connection, "progress.seen_counts", **vars(period))
    return {hour: Counts(reports, vessels) for hour, reports, vessels in rows}


def lost_many_reports(seen: int, now: int) -> bool:
    return seen - now >= max(LEAST_REPORTS, REPORT_SHARE * seen)


def lost_many_vessels(seen: int, now: int) -> bool:
    return seen - now >= min(max(LEAST_VESSELS, VESSEL_SHARE * seen), ALWAYS_MANY_VESSELS)


def refuse_lost_reports(
    seen: dict[datetime, Counts], now: dict[datetime, Counts], accepted: Period | None
) -> None:
    """`accepted` is the period for which the operator has asked to take verdicts back."""
    lost = sorted(
        hour
        for hour in seen.keys() & now.keys()
        if lost_many_reports(seen[hour].reports, now[hour].reports)
        or lost_many_vessels(seen[hour].vessels, now[hour].vessels)
    )
    if not all(accepted and accepted.since - HOUR < hour < accepted.until for hour in lost):
        before, after = (sum(counts[hour].reports for hour in lost) for counts in (seen, now))
        raise WakewatchError(
            f"{describe_loss(lost)} They had {before:,} reports, and now have {after:,}. "
            f"{what_to_do(Period(lost[0], lost[-1] + HOUR))}"
        )


def refuse_lost_types(typed: int, still_typed: int, period: Period) -> None:
    if lost_many_vessels(typed, still_typed):
        raise WakewatchError(
            f"The source has lost the ship types of {typed - still_typed:,} vessels. {what_to_do(period)}"
        )


def refuse_earlier_clock(frontier: datetime) -> None:
    if (now := datetime.now(UTC)) + CLOCK_STEP < frontier:
        raise WakewatchError(
            f"This machine's clock says {now:%Y-%m-%d %H:%M} UTC, but reports up to "
            f"{frontier:%Y-%m-%d %H:%M} UTC have been scored. Nothing was taken back, and scoring goes on "
            "once the clock is set right. If those reports were misdated, "
            f"run {_command(Period(now, frontier + HOUR))}."
        )


def describe_loss(hours: list[datetime]) -> str:
    return (
        f"Reports have vanished from {len(hours):,} of the hours from {hours[0]:%Y-%m-%d %H:%M} to "
        f"{hours[-1] + HOUR:%Y-%m-%d %H:%M} UTC."
    )


def what_to_do(period: Period) -> str:
    return (
        "The source may be being reloaded, so nothing was taken back, and scoring goes on when they return. "
        f"If they were deleted on purpose, run {_command(period)}."
    )


def _command(period: Period) -> str:
    span = f"--since {period.since:%Y-%m-%dT%H:%M} --until {period.until:%Y-%m-%dT%H:%M}"
    return f"`wakewatch rescore {span} --drop-empty`"
