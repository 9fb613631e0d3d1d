"""Keeps the stored alerts in step with what a detector finds, without ever changing an alert's identity."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from wakewatch.detectors import Detector
from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.sql import query
from wakewatch.tasks.source import Connection, Period, array_text


def reconcile(
    connection: Connection,
    detector: Detector,
    vessels: Ints,
    period: Period,
    found: Iterable[Alert],
    nearness: timedelta,
) -> None:
    """`found` is all that these vessels now have in the period.

    Each revises the stored alert that is within `nearness` of it, or is added. The rest are withdrawn.
    """
    unclaimed = defaultdict(list)
    scope = {"detector": detector.value, "vessels": array_text(vessels), **vars(period)}
    for alert_id, mmsi, *span in connection.execute(query("alerts.standing"), scope, prepare=False):
        unclaimed[mmsi].append((alert_id, *span))
    for alert in found:
        for stored in unclaimed[alert.mmsi]:
            alert_id, started_at, ended_at = stored
            if max(started_at - alert.ended_at, alert.started_at - ended_at) <= nearness:
                unclaimed[alert.mmsi].remove(stored)
                connection.execute(query("alerts.revise"), {"alert_id": alert_id, **vars(alert)})
                break
        else:
            connection.execute(query("alerts.add"), {"detector": detector.value, **vars(alert)})
    connection.execute(
        query("alerts.withdraw"), ([stored[0] for each in unclaimed.values() for stored in each],)
    )
