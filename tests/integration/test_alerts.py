"""Stored alerts, and the table that describes them."""

from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import MetaData, Table

from wakewatch.models.alerts import Alert
from wakewatch.models.columns import vessel_time_key
from wakewatch.models.episodes import Episodes
from wakewatch.periods import HOUR, Period
from wakewatch.scoring import anomaly_verdicts
from wakewatch.source.connections import open_connections
from wakewatch.store.alerts import Written, reconcile
from wakewatch.store.progress import Due
from wakewatch.store.session import connect, execute
from wakewatch.store.tables import alerts

START = datetime(2024, 1, 1, tzinfo=UTC)
LON, LAT = -74.12345678901234, 1.5e-7
AS_FOUND = Episodes(gap=timedelta(), runs_on=timedelta(), join=list)


def test_the_table_matches_the_migration(engine):
    def described(table):
        return [
            (c.name, c.type.compile(engine.dialect), c.nullable, c.primary_key, c.server_default is None)
            for c in table.columns
        ]

    assert described(alerts) == described(
        Table("alerts", MetaData(), schema="wakewatch", autoload_with=engine)
    )


def test_an_absorbed_alert_is_withdrawn_and_reopens_when_the_episodes_part(settings):
    def statuses_after(*spans_h):
        spans = [(START + first * HOUR, START + last * HOUR) for first, last in spans_h]
        found = [Alert(7, "speed", *span, span[0], 0.9, np.float64(LON), LAT, "100% odd") for span in spans]
        reconcile(connection, "anomaly", np.array([7]), Period(START, START + 9 * HOUR), found, AS_FOUND)
        return execute(connection, "SELECT alert_id, status FROM reporting.alerts ORDER BY 1").all()

    with connect(settings) as connection:
        assert statuses_after((0, 1), (3, 4)) == [(1, "open"), (2, "open")]
        assert statuses_after((0, 4)) == [(1, "open"), (2, "withdrawn")]
        assert statuses_after((0, 1), (3, 4)) == [(1, "open"), (2, "open")]
        assert set(execute(connection, "SELECT longitude, latitude FROM reporting.alerts")) == {(LON, LAT)}


def test_an_hour_that_has_lost_its_reports_loses_its_alerts(settings):
    vessels, hour = np.array([7]), Period(START, START + HOUR)
    alert = Alert(7, "speed", START, START, START, 0.9, LON, LAT, "odd")
    due = Due(1, vessel_time_key(vessels, int(START.timestamp()) // 3600), hour, START)
    with open_connections(settings) as connections:
        store, history = connections.store, connections.pull_history([hour])
        reconcile(store, "anomaly", vessels, hour, [alert], AS_FOUND)

        assert anomaly_verdicts.write(store, settings, None, history, None, due) == Written()
        assert execute(store, "SELECT status FROM reporting.alerts").all() == [("withdrawn",)]
