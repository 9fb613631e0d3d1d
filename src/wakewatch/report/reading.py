"""Reads what the report on a period holds."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.packing import unpack
from wakewatch.monitoring.health import read_health
from wakewatch.periods import FAR_AHEAD, LONG_AGO, Period, aware, period_between
from wakewatch.report.contents import Alert, Contents, Illustrations, TopAlert
from wakewatch.report.coverage import Coverage, Hour, find_gaps
from wakewatch.report.phrases import span
from wakewatch.store.evidence import evidence_of
from wakewatch.store.session import run
from wakewatch.store.zones import stored_zones
from wakewatch.wording import duration

DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)
# Problems that only say that time has passed. A demo is not meant to keep running.
AGEING = "stale feed", "no scoring", "old model"


def read_contents(
    connection: Connection,
    since: datetime | None,
    until: datetime | None,
    time_zone: ZoneInfo,
    demo_remark: str | None,
) -> Contents:
    first, frontier = run(connection, "report.scored").one()
    now = datetime.now(UTC)
    reached = (frontier or now).replace(second=0, microsecond=0) + MINUTE
    period = _period(aware(since), aware(until), first, reached)
    alerts = [Alert(**row) for row in run(connection, "report.alerts", **vars(period)).mappings()]
    coverage, health = _coverage(connection, period, reached), read_health(connection)
    if demo_remark:
        health = replace(health, problems={k: v for k, v in health.problems.items() if k not in AGEING})
    warnings = coverage.warnings(time_zone)
    # What is wrong today does not bear on a period that was over before it.
    if period.until >= reached or not frontier:
        problems = dict(health.problems)
        if frontier and problems.pop("stale feed", None):
            age, last = duration(now - frontier), span(frontier, frontier, time_zone)
            warnings.insert(0, f"Nothing has been watched for {age}: the last report scored is of {last}.")
        warnings += problems.values()
    return Contents(period, time_zone, alerts, coverage, health, warnings, demo_remark)


def read_illustrations(connection: Connection, contents: Contents, top: int) -> Illustrations:
    @cache
    def lanes_of(version: int | None) -> Lanes | None:
        found = run(connection, "report.lanes", version=version).scalar()
        return Lanes(**unpack(found)) if found else None

    top_alerts = [
        TopAlert(
            alert,
            evidence_of(connection, alert.alert_id),
            lanes_of(alert.model_version),
            *run(connection, "report.record", mmsi=alert.mmsi, alert_id=alert.alert_id).one(),
        )
        for alert in [alert for alert in contents.alerts if alert.is_active][:top]
    ]
    return Illustrations(top_alerts, lanes_of(None), stored_zones(connection))


def _period(
    since: datetime | None, until: datetime | None, first: datetime | None, reached: datetime
) -> Period:
    for time in since, until:
        if time and not LONG_AGO <= time <= FAR_AHEAD:
            raise WakewatchError(f"{time.isoformat()} is not between {LONG_AGO.year} and {FAR_AHEAD.year}.")
    if since:
        return period_between(since, until or (reached if since < reached else since + DAY))
    if until:
        return Period(until - DAY, until)
    return Period(max(reached - DAY, first) if first and first < reached else reached - DAY, reached)


def _coverage(connection: Connection, period: Period, reached: datetime) -> Coverage:
    whole = vars(period.whole_hours())
    hours = [Hour(*row) for row in run(connection, "report.hours", **whole)]
    quiet_reports = run(connection, "report.quiet_hour", **whole).scalar_one()
    vessels = run(connection, "report.vessels", **whole).scalar_one()
    return Coverage(hours, vessels, find_gaps(period, hours, quiet_reports, reached))
