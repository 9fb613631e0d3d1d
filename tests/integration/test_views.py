"""The `reporting` schema as an analyst meets it: its reference, the ready queries, and a GIS."""

import json
import re
import shutil
import subprocess
from datetime import date
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from outcomes import execute, sql_tool
from psycopg.conninfo import make_conninfo

from wakewatch.store.roles import READER, ensure_roles
from wakewatch.store.session import connect

ROOT = Path(__file__).parents[2]

# Alerts 1 and 2 are either side of the midnight that begins June in Shanghai.
BOOKS = """
UPDATE wakewatch.settings SET time_zone = 'Asia/Shanghai';
INSERT INTO wakewatch.progress VALUES ('anomaly', '2024-05-30Z', '2024-06-02 12:00Z');
INSERT INTO wakewatch.vessels
VALUES (1, '浙岱渔', NULL, NULL, 70, 'cargo'), (2, 'TERN', NULL, NULL, 52, 'tug');
INSERT INTO wakewatch.alerts (detector, mmsi, kind, status, started_at, ended_at, key_at, score, geom, reason)
SELECT 'anomaly', mmsi, kind, status, at::timestamptz, at::timestamptz + '10 min', at::timestamptz, score,
    ST_Point(122, 30, 4326), 'Why.'
FROM (VALUES
    (1, 'speed', 'confirmed', '2024-05-31 15:59Z', 0.6), (1, 'speed', 'confirmed', '2024-05-31 16:00Z', 0.7),
    (1, 'speed', 'dismissed', '2024-06-02 01:00Z', 0.8), (2, 'speed', 'open', '2024-06-02 02:00Z', 0.9),
    (2, 'course', 'silenced', '2024-06-02 03:00Z', 0.5), (2, 'course', 'withdrawn', '2024-06-02 04:00Z', 1)
) AS given (mmsi, kind, status, at, score);
INSERT INTO wakewatch.evidence
VALUES (1, '', 'SRID=4326;MULTILINESTRING((179 30, 180 30), (-180 30, -179 30))');
INSERT INTO wakewatch.zones (name, kind, first_day, last_day, geom)
VALUES ('舟山', 'port', 101, 1231, 'SRID=4326;MULTIPOLYGON(((122 30, 123 30, 123 31, 122 30)))');
INSERT INTO wakewatch.anomaly_windows
VALUES ('2024-06-01Z', '2024-06-01Z', '2024-06-01Z', 122, 30, 1, 1, 1, 0, 0, 0, 0);
INSERT INTO wakewatch.imitation_windows
VALUES ('2024-06-01Z', '2024-06-01Z', '2024-06-01Z', 122, 30, 1, 1, 0, 1, 60, 4, 1, 'cargo');
"""


@pytest.fixture
def login(server, settings):
    """How to connect as someone who is only in the reader role."""
    name = f"analyst_{uuid4().hex}"
    with connect(settings) as connection:
        ensure_roles(connection)
    with sql_tool(settings) as connection:
        connection.execute(BOOKS)
        connection.execute(f"CREATE ROLE {name} LOGIN IN ROLE {READER}")
        info = connection.info
        address = make_conninfo(host=info.host, port=info.port, dbname=info.dbname, user=name)
    yield address
    execute(server, f"DROP ROLE {name}")


def rows(login, query):
    with psycopg.connect(login) as connection:
        return connection.execute(query, binary=True).fetchall()  # binary takes one statement only


def test_the_reference_has_every_view_and_column_as_the_database_comments_it(login):
    def meanings(section):
        return dict(re.findall(r"^\| `(\w+)` \| (.+) \|$", section, re.MULTILINE))

    _, shared, *sections = (ROOT / "docs/reporting.md").read_text(encoding="utf-8").split("\n### ")
    documented = {}
    for section in sections:
        title, prose = section.split("\n\n")[:2]
        about, _, names = " ".join(prose.split()).partition(" Shared: ")
        columns = {name: meanings(shared)[name] for name in re.findall(r"`(\w+)`", names)} | meanings(section)
        documented |= {(title.strip("`"), about, name): meaning for name, meaning in columns.items()}

    commented = rows(
        login,
        """SELECT relname, obj_description(c.oid, 'pg_class'), attname, col_description(c.oid, attnum)
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'reporting'::regnamespace AND attnum > 0""",
    )
    assert documented == {row[:3]: row[3] for row in commented}


def test_the_daily_query_ranks_the_last_day_with_each_vessels_record(login):
    found = rows(login, (ROOT / "sql/reports/daily.sql").read_text())

    assert [(row[0], row[5], *row[-2:]) for row in found] == [
        (4, "TERN", 2, 0),
        (3, "浙岱渔", 3, 2),
        (5, "TERN", 2, 0),
    ]


def test_the_monthly_query_counts_by_the_bureaus_calendar(login):
    assert rows(login, (ROOT / "sql/reports/monthly.sql").read_text()) == [
        ("2024-06", "course", 1, 1, 0, 0, 0, 1, None),
        ("2024-06", "speed", 3, 2, 1, 1, 1, 0, Decimal("0.5")),
        ("2024-06", "all", 4, 2, 1, 1, 1, 1, Decimal("0.5")),
        ("2024-05", "speed", 1, 1, 0, 1, 0, 0, 1),
        ("2024-05", "all", 1, 1, 0, 1, 0, 0, 1),
    ]


def test_the_counting_views_leave_out_withdrawn_alerts(login):
    days = rows(login, "SELECT day, sum(alerts) FROM reporting.daily_counts GROUP BY 1 ORDER BY 1")
    vessels = rows(login, "SELECT rank, mmsi, alerts, alert_days, risk FROM reporting.vessels ORDER BY 1")
    rates = rows(login, "SELECT kind, alerts, confirmation_rate FROM reporting.confirmation_rates ORDER BY 1")

    assert days == [(date(2024, 5, 31), 1), (date(2024, 6, 1), 1), (date(2024, 6, 2), 3)]
    assert vessels == [(1, 1, 3, 3, pytest.approx(2.6)), (2, 2, 2, 1, 0.9)]
    assert rates == [("course", 1, None), ("speed", 4, pytest.approx(2 / 3))]


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="needs GDAL's ogr2ogr")
def test_gdal_reads_each_spatial_view_as_a_reader(login):
    expected = {
        "alerts": (6, "Point"),
        "alert_tracks": (1, "MultiLineString"),
        "anomaly_verdicts": (1, "Point"),
        "imitation_windows": (1, "Point"),
        "zones": (1, "MultiPolygon"),
    }
    spatial = rows(login, "SELECT f_table_name FROM geometry_columns WHERE f_table_schema = 'reporting'")
    assert sorted(view for (view,) in spatial) == sorted(expected)

    for view, shape in expected.items():
        command = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", f"PG:{login}", f"reporting.{view}"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
        layer = json.loads(done.stdout)
        first = layer["features"][0]
        assert (len(layer["features"]), first["geometry"]["type"]) == shape
        assert layer["crs"]["properties"]["name"].endswith("CRS84")
        assert {"浙岱渔", "舟山"} & set(first["properties"].values())
        assert done.stderr == ""
