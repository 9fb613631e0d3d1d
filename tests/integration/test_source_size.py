"""What a run reads of the source does not grow with the table, by the server's own count of buffers."""

import time
from datetime import UTC, datetime

import pytest
from outcomes import execute, read

from wakewatch.config.settings import Settings
from wakewatch.periods import HOUR, Period
from wakewatch.scoring.planning import plan
from wakewatch.source.check import check_source
from wakewatch.source.connections import open_connections
from wakewatch.source.frontier import find_frontier

END = datetime(2021, 6, 1, tzinfo=UTC)  # years behind the clock
BRIN = "CREATE INDEX ON feed USING brin (ts, id) WITH (pages_per_range = 4)"


def rows(first_h, last_h):
    """Those of 250 vessels, four an hour each, from and until so many hours after `END`."""
    return f"""SELECT n + 1000000 AS id, 219000000 + mod(abs(n), 250) AS mmsi,
        timestamptz '{END}' + n * interval '3.6 s' AS ts,
        5.0::float8 AS lon, 60.0::float8 AS lat, 70 AS ship_type
        FROM generate_series({first_h * 1000}, {last_h * 1000 - 1}) AS n"""


def create_feed(engine, select, indexes):
    execute(engine, "DROP TABLE IF EXISTS feed")
    execute(engine, f"CREATE TABLE feed WITH (autovacuum_enabled = off) AS {select}; {indexes}")
    engine.dispose()  # a connection reports what it read as it ends


def buffers_read(engine):
    readers = """SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()"""
    while not read(engine, readers).empty:
        time.sleep(0.02)
    total = "SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_user_tables"
    return read(engine, f"{total} WHERE relname = 'feed'").iloc[0, 0]


def run(settings):
    """The questions of a `score`: the frontier, the plan, and the reports."""
    with open_connections(settings) as connections:
        source = connections.source
        frontier = find_frontier(source)
        planned = plan(connections, settings, frontier)
        assert len(source.reports([Period(frontier - HOUR, frontier)])) == 1000
        return planned


@pytest.mark.parametrize(
    "indexes",
    [BRIN, f"{BRIN}; ANALYZE feed", "CREATE INDEX ON feed (ts); CREATE INDEX ON feed (id); ANALYZE feed"],
    ids=["BRIN without statistics", "BRIN", "B-tree"],
)
def test_a_run_reads_no_more_of_a_larger_table(engine, indexes):
    source = {"positions": "feed", "columns": {"arrival": "id"}}
    settings = Settings(source=source, late_hours=6, first_score_days=0.5)
    first, hourly = [], []
    for hours in 20, 100:
        # Old reports, a year's pause, and recent ones with a short pause.
        recent = f"{rows(-hours, -5)} UNION ALL {rows(-2, 0)}"
        create_feed(engine, f"{rows(-9000 - hours, -9000)} UNION ALL {recent}", indexes)
        execute(engine, "TRUNCATE wakewatch.progress, wakewatch.seen_hours, wakewatch.arrivals")
        before = buffers_read(engine)
        assert f"go back to {END - (9000 + hours) * HOUR:%Y-%m-%d}" in run(settings).remarks[0]
        execute(engine, f"INSERT INTO feed {rows(0, 1)}")
        engine.dispose()
        first.append(buffers_read(engine) - before)

        assert run(settings).frontier == END + HOUR * 999 / 1000

        engine.dispose()
        hourly.append(buffers_read(engine) - before - first[-1])
    assert 0 < hourly[1] < 1.5 * hourly[0]
    assert 0 < first[1] < 1.5 * first[0]


@pytest.mark.parametrize(
    ("select", "then", "problem"),
    [
        (rows(-60, -59), f"INSERT INTO feed {rows(-59, 0)}", "has not summarised"),
        (f"{rows(-60, 0)} ORDER BY mmsi", "", "not stored in time order"),
    ],
    ids=["unsummarised", "out of order"],
)
def test_check_mends_a_brin_index_that_cannot_serve(engine, select, then, problem):
    create_feed(engine, select, f"{BRIN}; {then}")

    def brin_problems():
        return [
            each for each in check_source(Settings(source={"positions": "feed"})).wrong if "index" in each
        ]

    (found,) = brin_problems()
    assert problem in found
    execute(engine, found.partition("Run: ")[2].replace(" CONCURRENTLY", ""))
    assert brin_problems() == []


def test_check_names_an_arrival_column_that_is_never_null_and_has_no_index(engine):
    create_feed(engine, rows(-1, 0), "CREATE INDEX ON feed (ts); ALTER TABLE feed ALTER id SET NOT NULL")

    problems = check_source(Settings(source={"positions": "feed", "columns": {"arrival": "id"}})).wrong

    assert any("No index serves id" in each for each in problems)
