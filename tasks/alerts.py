"""Keeps the stored alerts in step with what a detector finds, without ever changing an alert's identity."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, cast

from psycopg import Cursor
from sqlalchemy import ARRAY, BindParameter, ClauseElement, Integer, any_, bindparam, case, select
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.sql.compiler import SQLCompiler

from wakewatch.db.session import Connection, array_text
from wakewatch.db.tables import WGS84, alerts
from wakewatch.detectors import Detector
from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.tasks.periods import Period

DIALECT = PGDialect_psycopg()  # type: ignore[no-untyped-call]


def _compiled(statement: ClauseElement) -> SQLCompiler:
    """For the psycopg connection itself, which holds the batch's transaction."""
    return cast("SQLCompiler", statement.compile(dialect=DIALECT))


_column = alerts.c
_REVISED: dict[str, BindParameter[Any]] = {
    name: bindparam(name) for name in ("kind", "started_at", "ended_at", "key_at", "score", "geom", "reason")
}
# Best claim to an episode first: reviewed, then open, then withdrawn, and the older of equals.
STANDING = _compiled(
    select(_column.alert_id, _column.mmsi, _column.started_at, _column.ended_at)
    .where(
        _column.detector == bindparam("detector"),
        _column.mmsi == any_(bindparam("vessels", type_=ARRAY(Integer))),
        _column.ended_at >= bindparam("since"),
        _column.started_at <= bindparam("until"),
    )
    .order_by(_column.status == "withdrawn", _column.status == "open", _column.alert_id)
)
ADD = _compiled(alerts.insert().values(detector=bindparam("detector"), mmsi=bindparam("mmsi"), **_REVISED))
REVISE = _compiled(
    alerts.update()
    .where(_column.alert_id == bindparam("id"))
    .values(status=case((_column.status == "withdrawn", "open"), else_=_column.status), **_REVISED)
)
WITHDRAW = _compiled(
    alerts.update()
    .where(_column.alert_id == any_(bindparam("ids", type_=ARRAY(Integer))), _column.status == "open")
    .values(status="withdrawn")
)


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
    for alert_id, mmsi, *span in _run(connection, STANDING, **scope):
        unclaimed[mmsi].append((alert_id, *span))
    for alert in found:
        row = {**vars(alert), "geom": f"SRID={WGS84};POINT({alert.longitude} {alert.latitude})"}
        for stored in unclaimed[alert.mmsi]:
            alert_id, started_at, ended_at = stored
            if max(started_at - alert.ended_at, alert.started_at - ended_at) <= nearness:
                unclaimed[alert.mmsi].remove(stored)
                _run(connection, REVISE, id=alert_id, **row)
                break
        else:
            _run(connection, ADD, detector=detector.value, **row)
    _run(connection, WITHDRAW, ids=[stored[0] for each in unclaimed.values() for stored in each])


def _run(connection: Connection, statement: SQLCompiler, **values: object) -> Cursor[Any]:
    return connection.execute(statement.string, statement.construct_params(values), prepare=False)
