"""What scoring leaves in the database."""

import time
from contextlib import contextmanager

import pandas as pd
from pandas.testing import assert_frame_equal
from sqlalchemy import text
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.store.engine import driver
from wakewatch.store.session import connect

OUTCOME = {
    "anomaly_verdicts": "SELECT * FROM reporting.anomaly_verdicts ORDER BY window_id",
    "imitation_windows": "SELECT * FROM reporting.imitation_windows ORDER BY window_id",
    "imitation_verdicts": "SELECT * FROM reporting.imitation_verdicts ORDER BY mmsi",
    "alerts": """SELECT mmsi, kind, started_at, ended_at, key_at, score, reason FROM reporting.alerts
        WHERE status = 'open' ORDER BY mmsi, started_at, kind""",
}


def read(engine, query):
    return pd.read_sql(text(query), engine)


def execute(engine, statement):
    with engine.begin() as connection:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


@contextmanager
def sql_tool(settings):
    """A psycopg connection that commits each statement, as an analyst's tool would."""
    with connect(settings) as connection:
        yield driver(connection.execution_options(isolation_level="AUTOCOMMIT"))


def outcome(engine):
    return {name: read(engine, query) for name, query in OUTCOME.items()}


def forget_scores(engine):
    tables = "progress seen_hours scored_hours anomaly_windows findings alerts"
    tables += " imitation_windows imitation_verdicts vessels"
    tables += " rule_findings too_late watched_hours identities identity_hours"
    tables += " gap_edges traffic_hours"
    with engine.begin() as connection:
        connection.execute(
            text("TRUNCATE " + ", ".join(f"wakewatch.{table}" for table in tables.split()) + " CASCADE")
        )


def assert_as_if_scored_at_once(engine):
    from wakewatch.flows.score import score  # every test loads this module, and Prefect is slow to import

    piecemeal = outcome(engine)
    forget_scores(engine)
    score()
    for name, rows in outcome(engine).items():
        assert len(rows)
        assert_frame_equal(piecemeal[name], rows, check_exact=True, obj=name)


def waiting_backend(engine, waiting=1):
    """A scorer's, once so many wait for a table."""
    for _ in range(1200):
        backends = read(engine, "SELECT pid FROM pg_locks WHERE NOT granted AND locktype = 'relation'")
        if len(backends) >= waiting:
            return backends.pid[0]
        time.sleep(0.1)
    raise TimeoutError


def status():
    result = CliRunner().invoke(app, ["status"], catch_exceptions=False)
    return result.exit_code, result.stdout


def problems(engine):
    """Without `low disk`, which depends on the machine that runs the tests."""
    names = read(engine, "SELECT problems FROM reporting.health").problems.item() or ""
    return ", ".join(name for name in names.split(", ") if name != "low disk") or None
