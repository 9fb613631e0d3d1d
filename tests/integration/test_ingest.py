import gzip
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
from nmea_logs import position, sentence, static, tagged
from noaa_files import row, write
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.ingest import lines, positions, rejects
from wakewatch.ingest.load import ingest_file

POSITIONS = "SELECT ts, mmsi, ST_AsEWKT(geom), sog, cog, heading FROM ais.positions ORDER BY 1, 2, 3"
IDENTITIES = "SELECT * FROM ais.identities ORDER BY mmsi, ts"
HOURS = "SELECT hour FROM ais.loaded_hours ORDER BY 1"
PARTITIONS = (
    "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'ais.positions'::regclass ORDER BY 1"
)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 2000)


def select(engine, statement):
    with engine.connect() as connection:
        return [tuple(each) for each in connection.exec_driver_sql(statement)]


def at(minutes):
    """Minutes after 23:00 on a Sunday, an hour before a new partition starts."""
    return datetime(2024, 2, 4, 23, tzinfo=UTC) + timedelta(minutes=minutes)


def report(minutes, **cells):
    return row(BaseDateTime=f"{at(minutes):%Y-%m-%dT%H:%M:%S}", **cells)


def test_reports_land_in_their_weeks_with_identities_and_hours(engine, tmp_path):
    name = "O'NEIL; %s 海"
    rows = [report(minute, VesselName=name, Heading=511) for minute in (60, 0, 59, 0)]
    counts = ingest_file(engine, write(tmp_path / "a.csv", *rows, report(200, LAT=91)))

    assert (counts.stored, counts.repeated, counts.rejected) == (3, 1, 1)
    assert select(engine, POSITIONS) == [
        (at(minute), 367000001, "SRID=4326;POINT(-74.25 40.5)", 12.5, 90, None) for minute in (0, 59, 60)
    ]
    assert select(engine, IDENTITIES) == [
        (367000001, at(m), 71, 70, name, "WXY123", 9043897) for m in (0, 60)
    ]
    assert select(engine, HOURS) == [(at(0),), (at(60),)]
    assert select(engine, PARTITIONS) == [("ais.positions_2024_01_29",), ("ais.positions_2024_02_05",)]


def test_the_result_depends_neither_on_row_order_nor_on_loading_twice(engine, tmp_path):
    choose = random.Random(0)
    rows = [
        report(
            choose.randrange(50, 70),
            MMSI=choose.randint(1, 3),
            LAT=choose.choice([1, 1.000000001]),
            SOG=choose.choice(["", 3, 4]),
            COG=choose.choice(["", 5]),
            Cargo=choose.choice(["", 0, 30]),
        )
        for _ in range(300)
    ]
    results = []
    for ordered in rows, sorted(rows, key=lambda line: line.split(",")[1]), rows[::-1]:
        with engine.begin() as connection:
            connection.exec_driver_sql("TRUNCATE ais.positions, ais.identities, ais.loaded_hours")
        counts = ingest_file(engine, write(tmp_path / "a.csv", *ordered))
        assert counts.stored == len({tuple(line.split(",")[:4]) for line in rows})
        results.append([select(engine, table) for table in (POSITIONS, IDENTITIES, HOURS)])
    again = ingest_file(engine, tmp_path / "a.csv")
    results.append([select(engine, table) for table in (POSITIONS, IDENTITIES, HOURS)])

    assert (again.stored, again.repeated) == (0, 300)
    assert results == [results[0]] * 4


def test_a_later_file_fills_in_what_was_missing_and_erases_nothing(engine, tmp_path):
    vague = write(tmp_path / "vague.csv", report(0, SOG="", Cargo=0, VesselType=0, IMO=""))
    full = write(tmp_path / "full.csv", report(0, VesselName=""))
    assert [ingest_file(engine, path).stored for path in (vague, full, vague, full)] == [1, 0, 0, 0]
    assert select(engine, "SELECT sog FROM ais.positions") == [(12.5,)]
    assert select(engine, IDENTITIES) == [(367000001, at(0), 71, 70, "SEA LARK", "WXY123", 9043897)]
    assert select(engine, HOURS) == [(at(0),)] * 2


def test_a_file_cut_short_stores_nothing(engine, tmp_path):
    path = write(tmp_path / "a.csv", *map(report, range(2000)))
    packed = gzip.compress(path.read_bytes())
    path.write_bytes(packed[: len(packed) // 2])
    blocks_written = []
    with pytest.raises(WakewatchError, match="cut short"):
        ingest_file(engine, path, on_progress=blocks_written.append)
    assert blocks_written
    assert [select(engine, table) for table in (POSITIONS, IDENTITIES, HOURS, PARTITIONS)] == [[]] * 4


def test_scrambled_dates_do_not_flood_the_table_with_partitions(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(positions, "MAX_NEW_WEEKS", 5)
    rows = (row(BaseDateTime=f"{date(year, 1, 1)} 00:00:00") for year in range(2010, 2016))
    with pytest.raises(WakewatchError, match="more than 5 new weeks"):
        ingest_file(engine, write(tmp_path / "a.csv", *rows))
    assert select(engine, PARTITIONS) == []


def test_loads_side_by_side_store_each_report_once(engine, tmp_path):
    paths = [write(tmp_path / f"{n}.csv", *map(report, range(n * 20, n * 20 + 100))) for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        stored = sum(pool.map(lambda path: ingest_file(engine, path).stored, paths))
    assert stored == len(select(engine, POSITIONS)) == 140


def test_readers_are_not_blocked_while_a_load_adds_a_partition(engine, tmp_path):
    ingest_file(engine, write(tmp_path / "a.csv", report(0)))
    seen = []

    def look(_):
        with engine.begin() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = '2s'")
            seen.append(connection.exec_driver_sql("SELECT count(*) FROM ais.positions").scalar())

    ingest_file(engine, write(tmp_path / "b.csv", report(60)), on_progress=look)
    assert seen == [1]


def test_the_command_loads_the_good_files_and_fails_for_the_bad(engine, tmp_path):
    good = write(tmp_path / "[red]a.csv", row(), row(), row(LAT=91))
    result = CliRunner().invoke(app, ["ingest", str(tmp_path / "absent.csv"), str(good)])
    assert result.exit_code == 1
    assert "absent.csv: No such file" in result.stderr
    assert "[red]a.csv: 1 stored, 1 repeated, 1 rejected\n  1 position not available" in result.stdout
    assert len(select(engine, POSITIONS)) == 1


def test_a_dry_run_describes_the_file_without_storing_or_heavy_imports(engine, tmp_path):
    path = write(tmp_path / "a.csv", report(0), report(90, LON=-70))
    command = [sys.executable, "-X", "importtime", "-c", "from wakewatch.cli import main; main()"]
    done = subprocess.run([*command, "ingest", "--dry-run", path], capture_output=True, text=True, check=True)
    assert "2024-02-04 23:00:00 to 2024-02-05 00:30:00 UTC" in done.stdout
    assert "longitude -74.25000 to -70.00000" in done.stdout
    assert not {"tensorflow", "prefect"} & set(done.stderr.split())
    assert select(engine, POSITIONS) == []


def take_hours(engine):
    with engine.begin() as connection:
        return sorted(connection.exec_driver_sql("DELETE FROM ais.loaded_hours RETURNING hour").scalars())


def test_a_file_of_types_marks_its_vessels_hours_and_a_later_one_replaces_it(engine, tmp_path):
    untyped = {"Cargo": "", "VesselType": ""}
    rows = report(0, **untyped), report(60, MMSI=5, **untyped), report(125, **untyped), report(180, Cargo=60)
    ingest_file(engine, write(tmp_path / "a.csv", *rows))
    take_hours(engine)
    undated, types = datetime(2000, 1, 1, tzinfo=UTC), tmp_path / "types.csv"

    for word, code, hours in [
        ("Tanker", 80, [undated, at(0), at(120)]),
        ("Fishing", 30, [undated, at(0), at(120)]),
        ("Fishing", 30, []),
        ("Undefined", 30, []),
    ]:
        types.write_text(f"MMSI;Name;Ship type\n367000001;LARK;{word}\n")
        counts = ingest_file(engine, types)
        assert (counts.stored, counts.repeated, counts.identities) == (0, 0, 1)
        assert (367000001, undated, code, None, "LARK", None, None) in select(engine, IDENTITIES)
        assert take_hours(engine) == hours


def test_a_type_from_a_log_marks_the_hours_that_it_holds_for(engine, tmp_path):
    def load(*messages):
        log = (tagged(int(at(minutes).timestamp()), line) for minutes, line in messages)
        (tmp_path / "a.nmea").write_text("\n".join(log))
        ingest_file(engine, tmp_path / "a.nmea")
        return take_hours(engine)

    assert load(*((minutes, sentence(position())) for minutes in (0, 240))) == [at(0), at(240)]
    assert load(*((60, line) for line in static(ship_type=70))) == [at(0), at(60), at(240)]
    assert load(*((120, line) for line in static(ship_type=70))) == [at(120)]
    assert load(*((180, line) for line in static(ship_type=30))) == [at(180), at(240)]


def test_rejected_rows_are_kept_once_and_within_bounds(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(rejects, "KEPT_PER_REASON", 2)
    path = write(tmp_path / "a.csv", row(), "cut\0short", *[row(LAT=91)] * 3)
    assert [ingest_file(engine, path).rejected for _ in range(2)] == [4, 4]
    assert select(engine, "SELECT file, line, reason, text FROM ais.rejects ORDER BY line") == [
        (str(path), 3, "malformed row", "cut\ufffdshort"),
        (str(path), 4, "position not available", row(LAT=91)),
        (str(path), 5, "position not available", row(LAT=91)),
    ]
