"""Keeps the stored alerts in step with what a detector finds, without ever changing an alert's identity."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, cast

from psycopg import Cursor
from sqlalchemy import ARRAY, BindParameter, ClauseElement, Integer, any_, bindparam, case, select
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.sql.compiler import SQLCompiler

from wakewatch.db.session import Connection, array_text
from wakewatch.db.tables import WGS84, alerts
from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.tasks.evidence import EVIDENCE_EACH_WAY
from wakewatch.tasks.periods import Period
from wakewatch.tasks.reviews import place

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
    )
}
_reviewed = (_column.status == "confirmed") | (_column.status == "dismissed")
# Best claim to an episode first: reviewed, then standing, then withdrawn, and the older of equals.
STANDING = _compiled(
    select(_column.mmsi, _column.alert_id, _column.started_at, _column.ended_at, _column.rule_zone, _reviewed)
    .where(
        _column.detector == bindparam("detector"),
        _column.mmsi == any_(bindparam("vessels", type_=ARRAY(Integer))),
        _column.ended_at >= bindparam("since"),
        _column.started_at <= bindparam("until"),
    )
    .order_by(_column.status == "withdrawn", ~_reviewed, _column.alert_id)
)
ADD = _compiled(
    alerts.insert()
    .values(detector=bindparam("detector"), mmsi=bindparam("mmsi"), **_REVISED)
    .returning(_column.alert_id)
)
REVISE = _compiled(
    alerts.update()
    .where(_column.alert_id == bindparam("id"))
    .values(
        _REVISED
        | {
            "status": case((_column.status == "withdrawn", "open"), else_=_column.status),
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
    rule_zone: str | None
    settled: bool
    claimed_by: Alert | None = None

    def claim(self, alert: Alert, nearness: timedelta) -> bool:
        """A settled alert takes every part of its episode and never shrinks, so none is raised again."""
        if alert.rule_zone != self.rule_zone:
            return False
        if max(self.started_at - alert.ended_at, alert.started_at - self.ended_at) > nearness:
            return False
        if self.settled:
            known = self.claimed_by or self
            span = min(known.started_at, alert.started_at), max(known.ended_at, alert.ended_at)
            telling = max(self.claimed_by or alert, alert, key=lambda each: each.score)
            alert = replace(telling, started_at=span[0], ended_at=span[1])
        elif self.claimed_by:
            return False
        self.claimed_by = alert
        return True


def reconcile(
    connection: Connection,
    raised_by: str,
    vessels: Ints,
    period: Period,
    found: Iterable[Alert],
    nearness: timedelta,
    version: int | None = None,
    settled: Container[int] = (),
) -> None:
    """`found` is all that this detector or rule now has on these vessels in the period.

    Each revises the stored alert that is within `nearness` of it, or is added. The rest are withdrawn,
    unless they are reviewed or among the `settled`, which rest on more than `found` was judged from.
    """
    stored = defaultdict(list)
    scope = {"detector": str(raised_by), "vessels": array_text(vessels), **vars(period)}
    for mmsi, alert_id, started_at, ended_at, zone, reviewed in _run(connection, STANDING, **scope):
        stored[mmsi].append(_Stored(alert_id, started_at, ended_at, zone, reviewed or alert_id in settled))
    new = [alert for alert in found if not any(each.claim(alert, nearness) for each in stored[alert.mmsi])]
    standing = [next(_run(connection, ADD, detector=str(raised_by), **_row(a, version)))[0] for a in new]
    gone: list[int] = []
    for each in chain.from_iterable(stored.values()):
        if each.claimed_by:
            standing.append(each.alert_id)
            _run(connection, REVISE, id=each.alert_id, **_row(each.claimed_by, version))
        elif not each.settled:
            gone.append(each.alert_id)
    if gone:
        _run(connection, WITHDRAW, ids=gone)
    if standing:
        place(connection, standing)


def _row(alert: Alert, version: int | None) -> dict[str, Any]:
    geom = f"SRID={WGS84};POINT({alert.longitude} {alert.latitude})"
    return {**vars(alert), "geom": geom, "model_version": version}


def _run(connection: Connection, statement: SQLCompiler, **values: object) -> Cursor[Any]:
    return connection.execute(statement.string, statement.construct_params(values), prepare=False)
