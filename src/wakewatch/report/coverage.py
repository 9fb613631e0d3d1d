"""Finds the parts of a period that were not watched, from the count of reports in each hour.

The report names them, because a lack of alerts means nothing while the feed is down.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from zoneinfo import ZoneInfo

from wakewatch.periods import HOUR, Period
from wakewatch.report.phrases import span

THIN_SHARE = 0.25  # of a quiet hour's reports, as in reporting.health
NAMED_GAPS = 3


class Fault(Enum):
    SILENT = "No reports were scored"
    THIN = "Far fewer reports than usual arrived"
    WAITING = "Reports are not yet fully scored"


@dataclass(frozen=True)
class Hour:
    start: datetime
    reports: int
    vessels_under_way: int
    under_way_hours: float
    scored: bool


@dataclass(frozen=True)
class Coverage:
    hours: list[Hour]  # those with reports
    vessels_under_way: int
    gaps: dict[Fault, list[Period]]

    def percent_of(self, period: Period) -> int:
        """Rounded down, so that 100 means all of it."""
        lost = sum((gap.until - gap.since for gaps in self.gaps.values() for gap in gaps), timedelta())
        return 100 + -100 * lost // (period.until - period.since)

    def warnings(self, time_zone: ZoneInfo) -> list[str]:
        warnings = []
        for fault, gaps in self.gaps.items():
            longest = sorted(gaps, key=lambda gap: gap.since - gap.until)[:NAMED_GAPS]
            named = [span(gap.since, gap.until, time_zone) for gap in gaps if gap in longest]
            more = f", and {len(gaps) - len(named):,} more" * (len(gaps) > len(named))
            warnings.append(f"{fault.value} for {'; '.join(named)}{more}.")
        return warnings


def find_gaps(
    period: Period, hours: list[Hour], quiet_reports: float, reached: datetime
) -> dict[Fault, list[Period]]:
    """By the clock hour. The last hour counts only up to `reached`, the time that the feed has come to."""
    gaps: dict[Fault, list[Period]] = {}

    def note(fault: Fault, since: datetime, until: datetime) -> None:
        since, until = max(since, period.since), min(until, period.until)
        if since < until:
            known = gaps.setdefault(fault, [])
            known.append(Period(known.pop().since if known and known[-1].until == since else since, until))

    heard_until = period.since
    for hour in hours:
        note(Fault.SILENT, heard_until, hour.start)
        heard_until = max(hour.start, min(hour.start + HOUR, reached))
        if not hour.scored:
            note(Fault.WAITING, hour.start, heard_until)
        elif hour.reports < THIN_SHARE * quiet_reports * ((heard_until - hour.start) / HOUR):
            note(Fault.THIN, hour.start, heard_until)
    note(Fault.SILENT, heard_until, period.until)
    return gaps
