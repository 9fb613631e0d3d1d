"""The data in the report on a period, which reading.py collects and every format shows."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.tracks import Reports
from wakewatch.models.ais.zones import Zone
from wakewatch.monitoring.health import Health
from wakewatch.periods import Period
from wakewatch.report.coverage import Coverage
from wakewatch.report.phrases import counted, span
from wakewatch.store.evidence import EVIDENCE_EACH_WAY


@dataclass(frozen=True)
class Alert:
    """A row of `reporting.alerts`, in the order of the exported columns."""

    alert_id: int
    score: float
    status: str
    kind: str
    mmsi: int
    name: str | None
    call_sign: str | None
    imo: int | None
    declared_class: str | None
    started_at: datetime
    ended_at: datetime
    key_at: datetime
    latitude: float
    longitude: float
    zone: str | None
    reason: str
    reviewer: str | None
    reviewed_at: datetime | None
    note: str | None
    model_version: int | None

    @property
    def is_active(self) -> bool:
        return self.status in ("open", "confirmed")


@dataclass(frozen=True)
class TopAlert:
    """A top alert, with its evidence and the vessel's other alerts."""

    alert: Alert
    reports: Reports | None
    lanes: Lanes | None
    others: int
    others_confirmed: int
    others_dismissed: int

    @property
    def is_excerpt(self) -> bool:
        """Whether the episode is longer than the reports that are kept of it."""
        alert = self.alert
        longest_way = max(alert.key_at - alert.started_at, alert.ended_at - alert.key_at)
        return bool(self.reports) and longest_way > EVIDENCE_EACH_WAY


@dataclass(frozen=True)
class Contents:
    period: Period
    time_zone: ZoneInfo
    alerts: list[Alert]  # by rank
    coverage: Coverage
    health: Health
    warnings: list[str]  # why there may be more than the alerts show
    remark: str | None  # on where the traffic came from

    @property
    def summary(self) -> str:
        when = span(self.period.since, self.period.until, self.time_zone)
        waiting = sum(alert.status == "open" for alert in self.alerts)
        found = f"{counted(len(self.alerts), 'alert')}, {waiting:,} open" if self.alerts else "no alerts"
        if not self.coverage.hours and not self.alerts:
            found = "nothing was watched"
        warnings = "".join(f"\nWarning: {warning}" for warning in self.warnings)
        return f"{when} ({self.time_zone.key}): {found}.{warnings}"


@dataclass(frozen=True)
class Illustrations:
    """The data for the maps and plots, which only the HTML page has."""

    top_alerts: list[TopAlert]
    lanes: Lanes | None
    zones: list[Zone]
