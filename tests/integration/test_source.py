"""The bureau's own tables, in the shapes that the manual gives."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from outcomes import execute, forget_scores, outcome, read
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.models.ais.tracks import clean
from wakewatch.periods import ALL_TIME
from wakewatch.source.check import check_source
from wakewatch.source.reader import open_source

MANUAL = (Path(__file__).parents[2] / "docs/source.md").read_text()
EXAMPLES = dict(re.findall(r"### Like (?:the )?(\w+).*?```toml\n(.*?)```", MANUAL, re.DOTALL))
EPOCH = "date_part('epoch', ts)"
SHAPES = {
    "AISdb": f"""
        CREATE TABLE ais_202406_dynamic AS
            SELECT mmsi, {EPOCH}::integer AS time, lon AS longitude, lat AS latitude, sog, cog FROM voyages;
        CREATE TABLE ais_202407_dynamic (LIKE ais_202406_dynamic);
        CREATE VIEW ais_dynamic AS TABLE ais_202406_dynamic UNION ALL TABLE ais_202407_dynamic;
        CREATE TABLE ais_static AS
            SELECT DISTINCT mmsi, 1500000000 AS time, ship_type, name AS vessel_name, call_sign FROM voyages;
        DROP EXTENSION postgis""",
    "MobilityDB": """
        CREATE TABLE aisinput AS SELECT ts AT TIME ZONE 'Europe/Copenhagen' AS t, mmsi,
            sog::float8, cog::float8, name, call_sign AS callsign,
            ST_Transform(ST_Point(lon, lat, 4326), 32623) AS geom,
            CASE ship_type WHEN 30 THEN 'Fishing' WHEN 37 THEN 'Pleasure' WHEN 52 THEN 'Tug'
                WHEN 60 THEN 'Passenger' WHEN 70 THEN 'Cargo' WHEN 80 THEN 'Tanker'
                ELSE 'Undefined' END AS shiptype
        FROM voyages""",
    "OpenAIS": """
        CREATE TABLE pos_reports AS SELECT mmsi::text, ts AS event_time, ts + '5s' AS server_time,
            ST_Point(lon, lat) AS position, coalesce(sog, 102.3)::numeric AS sog, cog::numeric FROM voyages;
        INSERT INTO pos_reports SELECT mmsi, event_time + '1s', server_time, ST_Point(181, 91), 102.3, 360
            FROM pos_reports WHERE sog > 10 AND event_time < '2024-06-01 11:00Z';
        INSERT INTO pos_reports SELECT 'n/a', event_time, server_time, NULL FROM pos_reports LIMIT 9;
        CREATE TABLE voy_reports AS SELECT DISTINCT mmsi::text, date_trunc('hour', ts) AS event_time,
            ship_type::varchar(3) AS type_and_cargo, rpad(name, 20, '@') AS name, call_sign AS callsign
        FROM voyages""",
    "Brest": f"""
        CREATE TABLE dynamic_ships AS SELECT row_number() OVER () AS id, mmsi AS sourcemmsi,
            {EPOCH}::bigint AS t, sog AS speedoverground, cog AS courseoverground,
            ST_Point(lon, lat, 4326)::geography AS geom
        FROM voyages;
        CREATE TABLE static_ships AS SELECT mmsi AS sourcemmsi, {EPOCH}::bigint AS t, ship_type AS shiptype,
            name AS shipname, call_sign AS callsign FROM voyages""",
    "AIS": """
        ALTER TABLE voyages ADD id serial;
        CREATE TABLE ais_message AS
            SELECT id, mmsi, ts AT TIME ZONE 'UTC' AS received_at, 1 AS type FROM voyages
            UNION ALL SELECT -id, 2190064, ts AT TIME ZONE 'UTC', 4 FROM voyages WHERE id < 500;
        CREATE TABLE ais_vessel_pos AS SELECT m.id AS msg_id, lon, lat, sog AS speed, cog AS course
            FROM ais_message AS m JOIN voyages AS v ON v.id = abs(m.id);
        CREATE TABLE ais_vessel AS
            SELECT DISTINCT mmsi, ship_type AS shiptype, name AS shipname, call_sign AS callsign
            FROM voyages""",
}
_from_files = {}


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture
def from_files(engine, load, evening):
    """What the same voyages give through `ingest`."""
    if not _from_files:
        load(evening)
        score()
        _from_files.update(outcome(engine))
        forget_scores(engine)
        execute(engine, "TRUNCATE ais.positions, ais.identities")
    return _from_files


@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_voyages_give_the_same_verdicts_in_every_shape(from_files, bureau, engine, configure, shape):
    execute(bureau, SHAPES[shape])
    configure(EXAMPLES[shape])

    score()

    for name, rows in outcome(engine).items():
        assert len(rows)
        compared = [column for column in rows if column != "geom"]
        assert_frame_equal(rows[compared], from_files[name][compared], atol=1e-4, obj=name)
    assert score().windows == {}

    for problem in check_source(Settings()).wrong:
        execute(bureau, problem.partition("Run: ")[2].replace(" CONCURRENTLY", ""))
    assert check_source(Settings()).wrong == []


def stored():
    with open_source(Settings()) as source:
        return clean(source.reports([ALL_TIME]))


def test_units_odd_names_and_an_area_are_applied(bureau, configure):
    plain = stored()
    execute(
        bureau,
        f"""CREATE TABLE "Feed 100%" AS SELECT mmsi::bigint AS "MMSI", ({EPOCH} * 1000)::bigint AS "时间 %s",
        lon * 600000 AS lon, lat * 600000 AS lat, round(sog * 10)::integer AS sog,
        round(cog * 10)::text AS cog FROM voyages""",
    )
    west = float(np.median(plain.lon))
    configure(f"""[source]
        positions = "Feed 100%"
        columns.ts = "时间 %s"
        epoch_unit = "ms"
        units_per_degree = 600000
        units_per_knot = 10
        units_per_course_degree = 10
        area = "POLYGON(({west + 1e-7} -80, 170 -80, 170 80, {west + 1e-7} 80, {west + 1e-7} -80))" """)

    for name, values in stored().arrays().items():
        np.testing.assert_allclose(values, plain[plain.lon > west].arrays()[name], rtol=1e-12, atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ("ts, lat AS lon, lon AS lat, sog, cog", "look swapped"),
        ("ts, lat AS lon, lon - 100 AS lat", "look swapped"),
        ("ts, lon * 1e6 AS lon, lat * 1e6 AS lat", "units_per_degree"),
        ("ts, lon, lat, sog * 10 AS sog, cog", "units_per_knot should be 10"),
        ("ts, lon, lat, sog * 1.852 AS sog, cog", "in km/h"),
        ("ts, lon, lat, sog, cog * 10 AS cog", "units_per_course_degree = 10"),
        (f"{EPOCH} * 1000 AS ts, lon, lat", "source.epoch_unit"),
        ("ts + '1s' AS ts, lon, lat", "is computed"),
        ("ts, lon + 360 * mod(mmsi, 2) AS lon, lat", "no usable MMSI or position"),
        ("ts, lon, lat", "No vessel has a known type"),
    ],
)
def test_check_names_a_wrong_mapping(bureau, monkeypatch, columns, problem):
    monkeypatch.setenv("WAKEWATCH_SOURCE__POSITIONS", f"SELECT mmsi, {columns} FROM voyages")

    assert any(problem in each for each in check_source(Settings()).wrong)


def test_check_describes_the_table_and_fails_until_it_has_an_index(bureau, evening):
    result = CliRunner().invoke(app, ["check"])

    assert result.exit_code == 1
    assert f"Rows:        {len(evening):,}" in result.stdout
    assert "2024-06-01 07:00 to 2024-06-01 1" in result.stdout
    assert "CREATE INDEX CONCURRENTLY ON public.voyages (ts);" in result.stdout
    assert "hunter2" not in result.output
    execute(bureau, "CREATE INDEX ON voyages (ts)")
    assert CliRunner().invoke(app, ["check"]).exit_code == 0

    execute(
        bureau, "DELETE FROM voyages WHERE (mmsi, ts) NOT IN (SELECT mmsi, max(ts) FROM voyages GROUP BY 1)"
    )
    assert "only the latest position" in CliRunner().invoke(app, ["check"]).stdout


@pytest.mark.parametrize(
    ("statement", "toml", "message"),
    [
        ("", 'positions = "nothing"', "no table or view nothing"),
        ("", 'columns.ts = "time"', "columns.ts names time, but the columns are: mmsi, ts"),
        ("ALTER TABLE voyages DROP lat", "", "Set source.columns.latitude"),
        ("ALTER TABLE voyages ALTER ts TYPE timestamp", "", "Set source.time_zone"),
        ("ALTER TABLE voyages ALTER mmsi TYPE real", "", "is float4"),
        ("", 'positions = "SELECT nope FROM voyages"', '"nope" does not exist'),
        ("CREATE SCHEMA s; CREATE TABLE s.t ()", 'positions = "s.t"', "GRANT USAGE ON SCHEMA s TO"),
        ("", 'positions = "pg_catalog.pg_authid"', "GRANT SELECT ON pg_catalog.pg_authid TO"),
        (
            "",
            'identities = "SELECT mmsi, 70 + heading / 511 * 10 + (sog > 5)::int AS ship_type FROM voyages"',
            "more than one type",
        ),
    ],
)
def test_a_source_that_cannot_be_read_is_explained(bureau, configure, statement, toml, message):
    execute(bureau, statement or "SELECT")
    configure(f"[source]\n{toml}")

    with pytest.raises(WakewatchError, match=message):
        check_source(Settings())


def test_a_source_that_does_not_answer_keeps_its_password(settings, monkeypatch, tmp_path):
    monkeypatch.setenv("WAKEWATCH_SOURCE__URL", f"postgresql://ann:hunter2@/ais?host={tmp_path}")

    with pytest.raises(WakewatchError, match="WAKEWATCH_SOURCE__URL") as failure:
        check_source(Settings())

    assert "hunter2" not in f"{failure.value} {Settings()!r}"


def test_a_change_in_a_table_without_times_counts_from_when_it_is_noticed(bureau, engine, configure, evening):
    mmsi = evening.mmsi[(evening.ship_type == 70).fillna(False) & (evening.sog > 5)].mode()[0]
    execute(bureau, "CREATE TABLE ships AS SELECT DISTINCT mmsi, ship_type FROM voyages")
    configure('source.identities = "ships"')
    score(until=datetime(2024, 6, 1, 11, tzinfo=UTC) - timedelta(seconds=1))
    execute(bureau, f"UPDATE ships SET ship_type = 80 WHERE mmsi = {mmsi}")

    score()

    assert set(
        read(engine, f"SELECT * FROM reporting.imitation_windows WHERE mmsi = {mmsi}").declared_class
    ) == {"cargo"}
    assert (
        read(engine, f"SELECT * FROM reporting.imitation_verdicts WHERE mmsi = {mmsi}").declared_class.item()
        == "tanker"
    )


def test_values_that_postgresql_cannot_convert_stop_nothing(bureau, configure):
    execute(
        bureau,
        """CREATE TABLE odd (mmsi integer, ts timestamptz, sog float8, geom geometry(Point, 32632));
        INSERT INTO odd VALUES (1, now(), 1e39, 'SRID=32632;POINT(500000 0)'),
            (2, now(), 1, 'SRID=32632;POINT EMPTY'),
            (3, now(), 1e-60, 'SRID=32632;POINT(50000000 1000)')""",
    )
    configure('source.positions = "odd"')

    reports = stored()

    assert (reports.mmsi.tolist(), reports.lon.round(6).tolist(), np.isnan(reports.sog).all()) == (
        [1],
        [9],
        True,
    )


def test_types_come_from_files_where_the_source_has_only_names(bureau, engine, configure, load, evening):
    load(evening.groupby("mmsi").head(1))
    configure(
        "source.positions = \"SELECT mmsi, ts, lon, lat, sog, cog, name, 'hunter2' AS key FROM voyages\""
    )

    checkup = check_source(Settings())

    assert "known for 9" in checkup.found["Ship types"]
    assert "hunter2" not in str(checkup)
    assert read(engine, "SELECT * FROM wakewatch.identities").empty
