"""Keeps the stored alerts in step with what a detector finds, without ever changing an alert's identity."""

import math
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, cast

from psycopg import Cursor
from sqlalchemy import ARRAY, BindParameter, ClauseElement, Integer, any_, bindparam, case, func
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.sql.compiler import SQLCompiler

from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.models.episodes import Episodes, Finding, Seen, covered
from wakewatch.periods import Period
from wakewatch.scoring.evidence import EVIDENCE_EACH_WAY
from wakewatch.sql import query
from wakewatch.store.reviews import place
from wakewatch.store.session import Connection, array_text
from wakewatch.store.tables import WGS84, alerts

COMMIT_WAIT_S = 1  # a review that is being committed takes less
DIALECT = PGDialect_psycopg()  # type: ignore[no-untyped-call]


def _compiled(statement: ClauseElement) -> SQLCompiler:
    """For the psycopg connection itself, which holds the batch's transaction."""
    return cast("SQLCompiler", statement.compile(dialect=DIALECT))


_column = alerts.c
_REVISED: dict[str, BindParameter[Any]] = {
    name: bindparam(name)
    for name in (
        "kind",
        "started_at",
        "ended_at",
        "key_at",
        "score",
        "geom",
        "reason",
        "model_version",
        "rule_zone",
        "magnitude",
    )
}
_reviewed = (_column.status == "confirmed") | (_column.status == "dismissed")
ADD = _compiled(
    alerts.insert()
    .values(
        detector=bindparam("detector"),
        mmsi=bindparam("mmsi"),
        follows_alert_id=bindparam("follows"),
        **_REVISED,
    )
    .returning(_column.alert_id)
)
REVISE = _compiled(
    alerts.update()
    .where(_column.alert_id == bindparam("id"))
    .values(
        _REVISED
        | {
            "status": case((_column.status == "withdrawn", "open"), else_=_column.status),
            "follows_alert_id": func.coalesce(_column.follows_alert_id, bindparam("follows", type_=Integer)),
            "kind": case((_reviewed, _column.kind), else_=_REVISED["kind"]),
            # A suspect's alert is revised every hour for days, long after the hours round its key moment.
            "outdated": _column.outdated
            | (_column.key_at != _REVISED["key_at"])
            | (_column.ended_at < _column.key_at + EVIDENCE_EACH_WAY),
        }
    )
)
WITHDRAW = _compiled(
    alerts.update()
    .where(
        _column.alert_id == any_(bindparam("ids", type_=ARRAY(Integer))),
        ~_reviewed,
        _column.status != "withdrawn",
    )
    .values(status="withdrawn")
)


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
    raised_by: str,
    vessels: Ints,
    period: Period,
    findings: Sequence[Finding],
    episodes: Episodes,
    version: int | None = None,
    settled: Container[int] = (),
) -> list[int]:
    """`findings` are all that this detector or rule now has on these vessels in the period.

    Those that a review covers stay with its alert. The others are joined into episodes, and each revises the
    stored alert that it is near, or is added. Alerts that are left over are withdrawn, unless they are
    `settled`. Returns the vessels with an alert that another transaction has locked, which stays as it is.
    """
    earliest = min([period.since, *(found.started_at - episodes.gap for found in findings)])
    stored = _stored_alerts(connection, raised_by, vessels, period, earliest, settled)
    by_vessel = defaultdict(list)
    for found in findings:
        by_vessel[found.mmsi].append(found)
    new = [alert for mmsi, own in by_vessel.items() for alert in _unclaimed(own, stored[mmsi], episodes)]

    def row(alert: Alert, alert_id: float) -> dict[str, Any]:
        near = (each for each in stored[alert.mmsi] if each.is_near(alert, episodes.gap))
        earlier = [
            each.alert_id for each in near if (each.reviewed or each.locked) and each.alert_id < alert_id
        ]
        return _row(alert, version) | {"follows": max(earlier, default=None)}

    standing = [next(_run(connection, ADD, detector=str(raised_by), **row(a, math.inf)))[0] for a in new]
    gone: list[int] = []
    for each in chain.from_iterable(stored.values()):
        if each.locked or max(each.ended_at, (each.claimed_by or each).ended_at) < period.since:
            continue
        if each.claimed_by:
            standing.append(each.alert_id)
            _run(connection, REVISE, id=each.alert_id, **row(each.claimed_by, each.alert_id))
        elif not each.settled:
            gone.append(each.alert_id)
    if gone:
        _run(connection, WITHDRAW, ids=gone)
    if standing:
        place(connection, standing)
    return [mmsi for mmsi, own in stored.items() if any(each.locked for each in own)]


def _unclaimed(findings: list[Finding], stored: list[_Stored], episodes: Episodes) -> list[Alert]:
    """Gives one vessel's findings to its stored alerts, and returns the episodes that are new."""
    for each in stored:
        if each.reviewed or each.locked:
            own = covered(findings, each.seen, (each.started_at, each.ended_at), episodes)
            findings = [found for found in findings if found not in own]
            for part in episodes.join(own):
                each.grow(part)
    free = [each for each in stored if not (each.reviewed or each.locked)]
    return [
        alert
        for alert in episodes.join(findings)
        if not any(each.claim(alert, episodes.gap) for each in free)
    ]


def _stored_alerts(
    connection: Connection,
    raised_by: str,
    vessels: Ints,
    period: Period,
    earliest: datetime,
    settled: Container[int],
) -> dict[int, list[_Stored]]:
    """Locks those in the period. Others are read from `earliest`, since some of the findings are theirs."""
    scope = {"detector": str(raised_by), "vessels": array_text(vessels), "earliest": earliest, **vars(period)}
    for wait_s in 0, COMMIT_WAIT_S:
        time.sleep(wait_s)
        (locked,) = next(connection.execute(query("alerts.lock"), scope, prepare=False))
        if not locked:
            break
    stored = defaultdict(list)
    rows = connection.execute(query("alerts.standing"), scope, prepare=False)
    for mmsi, alert_id, started_at, ended_at, reviewed, *seen in rows:
        flags = reviewed, alert_id in locked, reviewed or alert_id in settled
        stored[mmsi].append(_Stored(alert_id, started_at, ended_at, Seen(*seen), *flags))
    return stored


def _row(alert: Alert, version: int | None) -> dict[str, Any]:
    geom = f"SRID={WGS84};POINT({alert.longitude} {alert.latitude})"
    return {**vars(alert), "geom": geom, "model_version": version}


def _run(connection: Connection, statement: SQLCompiler, **values: object) -> Cursor[Any]:
    return connection.execute(statement.string, statement.construct_params(values), prepare=False)
