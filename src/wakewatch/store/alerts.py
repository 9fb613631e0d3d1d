"""Keeps the stored alerts in step with what a detector finds, without ever changing an alert's identity."""

import time
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from sqlalchemy import Connection, case, func

from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.models.episodes import Episodes, Finding, Seen, covered
from wakewatch.periods import Period
from wakewatch.store.evidence import EVIDENCE_EACH_WAY
from wakewatch.store.reviews import assign_zones_and_silences
from wakewatch.store.session import run, transaction
from wakewatch.store.tables import WGS84, alerts

COMMIT_WAIT_S = 1  # a review that is being committed takes less
_IS_REVIEWED = alerts.c.status.in_(["confirmed", "dismissed"])


@dataclass
class Written:
    """What a detector wrote for a batch."""

    windows: int = 0
    new_alerts: int = 0
    locked_vessels: list[int] = field(default_factory=list)  # with an alert that another transaction holds


@dataclass
class _Stored:
    alert_id: int
    started_at: datetime
    ended_at: datetime
    seen: Seen  # at its latest review, or else as it is now
    reviewed: bool
    locked: bool  # by a review that is not yet committed
    settled: bool  # it rests on more than today's findings, so they cannot shrink or withdraw it
    claimed_by: Alert | None = None

    def is_near(self, alert: Alert, gap: timedelta) -> bool:
        apart = max(self.started_at - alert.ended_at, alert.started_at - self.ended_at)
        return alert.rule_zone == self.seen.rule_zone and apart <= gap

    def claim(self, alert: Alert, gap: timedelta) -> bool:
        if not self.is_near(alert, gap) or (self.claimed_by and not self.settled):
            return False
        if self.settled:
            self.grow(alert)
        else:
            self.claimed_by = alert
        return True

    def grow(self, alert: Alert) -> None:
        """It never shrinks, so no part of it is raised again."""
        known, parts = self.claimed_by or self, [self.claimed_by or alert, alert]
        self.claimed_by = replace(
            max(parts, key=lambda each: each.score),
            started_at=min(known.started_at, alert.started_at),
            ended_at=max(known.ended_at, alert.ended_at),
            magnitude=max(each.magnitude for each in parts),
        )


def reconcile(
    connection: Connection,
    detector: str,
    vessels: Ints,
    period: Period,
    findings: Sequence[Finding],
    episodes: Episodes,
    version: int | None = None,
    settled: Container[int] = (),
) -> Written:
    """`findings` are all that this detector now has on these vessels in the period.

    Those that a review covers stay with its alert. The others are joined into episodes, and each revises the
    stored alert that it is near, or is added. Alerts that are left over are withdrawn, unless they are
    `settled`. An alert that another transaction has locked stays as it is.
    """
    earliest = min([period.since, *(found.started_at - episodes.gap for found in findings)])
    by_vessel = defaultdict(list)
    for found in findings:
        by_vessel[found.mmsi].append(found)

    def values(alert: Alert, alert_id: int | None = None) -> dict[str, Any]:
        near = [each for each in stored[alert.mmsi] if each.is_near(alert, episodes.gap)]
        reviewed = [each.alert_id for each in near if each.reviewed or each.locked]
        row = vars(alert) | {"detector": detector, "model_version": version}
        row["geom"] = f"SRID={WGS84};POINT({row.pop('longitude')} {row.pop('latitude')})"
        row["follows_alert_id"] = max((n for n in reviewed if not alert_id or n < alert_id), default=None)
        return row

    with transaction(connection):
        stored = _stored_alerts(connection, detector, vessels, period, earliest, settled)
        new = [alert for mmsi, own in by_vessel.items() for alert in _unclaimed(own, stored[mmsi], episodes)]
        insert = alerts.insert().returning(alerts.c.alert_id)
        standing = [connection.execute(insert, values(alert)).scalar_one() for alert in new]
        for each in chain.from_iterable(stored.values()):
            if each.locked or max(each.ended_at, (each.claimed_by or each).ended_at) < period.since:
                continue
            if each.claimed_by:
                standing.append(each.alert_id)
                _revise(connection, each.alert_id, values(each.claimed_by, each.alert_id))
            elif not each.settled:
                unreviewed = alerts.c.alert_id == each.alert_id, alerts.c.status.in_(["open", "silenced"])
                connection.execute(alerts.update().where(*unreviewed).values(status="withdrawn"))
        if standing:
            assign_zones_and_silences(connection, standing)
    return Written(0, len(new), [mmsi for mmsi, own in stored.items() if any(each.locked for each in own)])


def _revise(connection: Connection, alert_id: int, values: dict[str, Any]) -> None:
    old = alerts.c
    changes = values | {
        "status": case((old.status == "withdrawn", "open"), else_=old.status),
        "follows_alert_id": func.coalesce(old.follows_alert_id, values["follows_alert_id"]),
        "kind": case((_IS_REVIEWED, old.kind), else_=values["kind"]),
        # A suspect's alert is revised every hour for days, long after the hours round its key moment.
        "outdated": old.outdated
        | (old.key_at != values["key_at"])
        | (old.ended_at < old.key_at + EVIDENCE_EACH_WAY),
    }
    connection.execute(alerts.update().where(old.alert_id == alert_id).values(changes))


def _unclaimed(findings: list[Finding], stored: list[_Stored], episodes: Episodes) -> list[Alert]:
    """Gives one vessel's findings to its stored alerts, and returns the episodes that are new."""
    for each in stored:
        if each.reviewed or each.locked:
            own = covered(findings, each.seen, (each.started_at, each.ended_at), episodes)
            findings = [found for found in findings if found not in own]
            for part in episodes.alerts(own):
                each.grow(part)
    free = [each for each in stored if not (each.reviewed or each.locked)]
    return [
        alert
        for alert in episodes.alerts(findings)
        if not any(each.claim(alert, episodes.gap) for each in free)
    ]


def _stored_alerts(
    connection: Connection,
    detector: str,
    vessels: Ints,
    period: Period,
    earliest: datetime,
    settled: Container[int],
) -> dict[int, list[_Stored]]:
    """Locks those in the period. Others are read from `earliest`, since some of the findings are theirs."""
    scope = {"detector": detector, "vessels": vessels, "earliest": earliest, **vars(period)}
    if locked := run(connection, "alerts.lock", **scope).scalar_one():
        time.sleep(COMMIT_WAIT_S)
        locked = run(connection, "alerts.lock", **scope).scalar_one()
    stored = defaultdict(list)
    for mmsi, alert_id, started_at, ended_at, reviewed, *seen in run(connection, "alerts.standing", **scope):
        flags = reviewed, alert_id in locked, reviewed or alert_id in settled
        stored[mmsi].append(_Stored(alert_id, started_at, ended_at, Seen(*seen), *flags))
    return stored
