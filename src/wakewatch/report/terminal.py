"""Prints the list of alerts, or one alert with its reviews and reports, for an officer at a terminal."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from rich.console import Console
from rich.table import Table
from sqlalchemy import Connection

from wakewatch.console import as_launched, printable
from wakewatch.store.evidence import evidence_of
from wakewatch.store.session import run

SHOWN_REPORTS = 16
REPORT_FORMATS = {"lat": ".5f", "lon": ".5f", "sog": ".1f", "cog": "03.0f"}


def show_alerts(alerts: Sequence[Any], total: int, zone: ZoneInfo) -> None:
    if not alerts:
        _print(as_launched("No alerts. `wakewatch status` says whether scoring is up to date."))
        return
    for alert in alerts:
        facts = [_vessel(alert), alert.zone and f"in {alert.zone}", _span(alert, zone)]
        facts.append(alert.follows_alert_id and f"after the review of alert {alert.follows_alert_id}")
        status = f" ({alert.status})" * (alert.status != "open")
        _print(
            f"{alert.alert_id:>5}  {alert.score:.2f}  {alert.kind}{status}: {', '.join(filter(None, facts))}"
        )
        _print(f"{'':13}{alert.reason}")
    _print(f"\n{len(alerts):,} of {total:,} alerts.")


def show_alert(connection: Connection, alert: Any, zone: ZoneInfo) -> None:
    identity = [_vessel(alert), alert.call_sign, alert.imo and f"IMO {alert.imo}"]
    _print(f"Alert {alert.alert_id}: {alert.kind}, {alert.status}, score {alert.score:.2f}\n")
    _print(f"Vessel:  {', '.join(filter(None, identity))}")
    _print(f"When:    {_span(alert, zone)}; look first at {alert.key_at.astimezone(zone):%H:%M}")
    in_zone = f", in {alert.zone}" if alert.zone else ""
    _print(f"Where:   {alert.latitude:.5f}, {alert.longitude:.5f}{in_zone}")
    _print(f"Why:     {alert.reason}")
    if alert.follows_alert_id:
        _print(f"Follows: alert {alert.follows_alert_id}, whose review does not cover this")
    for at, reviewer, status, kind, note in run(connection, "alerts.reviews", alert_id=alert.alert_id):
        _print(
            f"Review:  {status} as {kind} by {reviewer}, {at.astimezone(zone):%Y-%m-%d %H:%M}. {note or ''}"
        )
    for other, kind, status, at in run(connection, "alerts.others", mmsi=alert.mmsi, alert_id=alert.alert_id):
        _print(f"Also:    alert {other}, {kind}, {status}, {at.astimezone(zone):%Y-%m-%d %H:%M}")
    _show_evidence(connection, alert, zone)
    _print(as_launched(f"To decide: `wakewatch review {alert.alert_id} confirm` or `dismiss`."))


def _show_evidence(connection: Connection, alert: Any, zone: ZoneInfo) -> None:
    """Prints a few of the reports from round the episode, evenly spaced in time."""
    if (evidence := evidence_of(connection, alert.alert_id)) is None:
        return
    reports = evidence.arrays()
    start, end, times = alert.started_at.timestamp(), alert.ended_at.timestamp(), reports["time_s"]
    marks = np.linspace(max(times[0], start - 900), min(times[-1], end + 900), SHOWN_REPORTS)
    rows = np.unique(np.searchsorted(times, [*marks, alert.key_at.timestamp()]).clip(max=len(times) - 1))
    table = Table("Time", "Latitude", "Longitude", "Knots", "Course", "", box=None, padding=(0, 2))
    for row in rows:
        values = [(reports[name][row], form) for name, form in REPORT_FORMATS.items()]
        cells = [format(value, form) if np.isfinite(value) else "-" for value, form in values]
        clock = f"{datetime.fromtimestamp(times[row], zone):%H:%M:%S}"
        table.add_row(clock, *cells, "episode" if start <= times[row] <= end else "")
    Console(highlight=False).print("", table, "")


def _vessel(alert: Any) -> str:
    return f"{alert.name or 'No name'} ({alert.mmsi}, {alert.declared_class})"


def _span(alert: Any, zone: ZoneInfo) -> str:
    start, end = alert.started_at.astimezone(zone), alert.ended_at.astimezone(zone)
    return f"{start:%Y-%m-%d %H:%M} to {end:{'%H:%M' if end.date() == start.date() else '%Y-%m-%d %H:%M'} %Z}"


def _print(line: str) -> None:
    print(printable(line))
