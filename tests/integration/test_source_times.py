"""Time zones mean the same in Python and PostgreSQL, and rows that cannot be used are counted."""

import shutil
import zoneinfo
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from outcomes import execute

from wakewatch.config.settings import Settings
from wakewatch.monitoring.runs import publish_settings
from wakewatch.periods import ALL_TIME, HOUR, Period
from wakewatch.source.check import check_source
from wakewatch.source.frontier import find_frontier
from wakewatch.source.identities import Identities
from wakewatch.source.reader import open_source
from wakewatch.source.unusable_rows import LeftOut
from wakewatch.store.session import connect
from wakewatch.store.time_zones import zone_for_sql

MINUTE = timedelta(minutes=1)
JULY = datetime(2024, 7, 1, 12, tzinfo=UTC)
# When Europe's clocks went forward and back.
SPRING, AUTUMN = datetime(2024, 3, 31, 1, tzinfo=UTC), datetime(2024, 10, 27, 1, tzinfo=UTC)


@pytest.fixture
def other_tzdata(tmp_path):
    """This machine has a zone that the server lacks, and other rules for one that it has."""
    folder = tmp_path / "zoneinfo"
    for name, like in {"Europe/New": "Europe/Oslo", "Asia/Baku": "Europe/Athens"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(files("tzdata.zoneinfo") / like, folder / name)
    before = zoneinfo.TZPATH
    with pytest.MonkeyPatch.context() as patch:
        zoneinfo.reset_tzpath([folder, *before])
        patch.setattr("wakewatch.store.time_zones.TZPATH", zoneinfo.TZPATH)
        yield
    zoneinfo.reset_tzpath(before)


def local_source(zone, times):
    """Settings for a source with one vessel at each of these local times."""
    select = f"SELECT row_number() OVER () AS mmsi, ts, 5 AS lon, 60 AS lat FROM {times} AS times (ts)"
    return Settings(source={"time_zone": zone, "positions": select})


def test_local_times_are_read_by_this_machines_rules(settings, other_tzdata):
    july_offsets_h = {"CET": 2, "EET": 3, "WET": 1, "Europe/New": 2, "Asia/Baku": 3, "Etc/GMT-1": 1, "UTC": 0}
    for zone, offset_h in july_offsets_h.items():
        with open_source(local_source(zone, "(VALUES (timestamp '2024-07-01 12:00'))")) as source:
            assert find_frontier(source) == JULY - offset_h * HOUR, zone
            assert source.reports([ALL_TIME]).time_s.tolist() == [(JULY - offset_h * HOUR).timestamp()]


def test_check_tells_when_the_server_has_other_rules(settings, other_tzdata):
    yesterday = "(VALUES (localtimestamp - interval '1 day'))"

    assert "tzdata" in check_source(local_source("Asia/Baku", yesterday)).found["Time zone"]
    assert "Time zone" not in check_source(local_source("CET", yesterday)).found


def test_the_bureaus_zone_gives_the_same_days_and_times_in_sql(settings, other_tzdata):
    year = date.today().year  # noqa: DTZ011
    times = [datetime(year, month, 1, 22, 30, tzinfo=UTC) for month in (1, 7)]
    with connect(settings) as connection:
        for name in "UTC", "CET", "EET", "MET", "WET", "EST", "Europe/New", "Asia/Baku", "Asia/Kolkata":
            spelling = zone_for_sql(connection, zone := ZoneInfo(name))
            for time in times:
                with connection.begin():
                    connection.exec_driver_sql("SELECT set_config('TimeZone', %s, true)", (spelling,))
                    both = "SELECT %(time)s AT TIME ZONE %(zone)s, %(time)s::timestamp"
                    read = connection.exec_driver_sql(both, {"time": time, "zone": spelling}).fetchone()
                assert read == (time.astimezone(zone).replace(tzinfo=None),) * 2, name
        assert zone_for_sql(connection, ZoneInfo("Asia/Shanghai")) == "Asia/Shanghai"


def test_an_alert_is_dated_by_the_summer_time_of_a_bureau_in_cet(settings):
    with connect(settings) as connection:
        publish_settings(connection, settings.model_copy(update={"time_zone": ZoneInfo("CET")}))
        (day,) = connection.exec_driver_sql(
            """INSERT INTO wakewatch.alerts
                (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
            SELECT 'dark', 1, 'dark', t, t, t, 1, 'SRID=4326;POINT(0 0)', ''
            FROM (VALUES (timestamptz '2024-07-01 22:30Z')) AS late (t) RETURNING day"""
        ).fetchone()

    assert day == date(2024, 7, 2)


def test_the_hour_that_autumn_repeats_is_left_out_and_counted_however_it_is_read(settings):
    every_10_min = f"generate_series(timestamptz '{AUTUMN - 3 * HOUR}', '{AUTUMN + 3 * HOUR}', '10m')"
    settings = local_source("CET", f"(SELECT t AT TIME ZONE 'Europe/Oslo' FROM {every_10_min} AS t)")
    true_times = [AUTUMN + minutes * MINUTE for minutes in range(-180, 181, 10)]
    clear_s = [time.timestamp() for time in true_times if not AUTUMN - HOUR <= time < AUTUMN + HOUR]
    pieces = [Period(AUTUMN + m * MINUTE, AUTUMN + (m + 25) * MINUTE) for m in range(-200, 200, 25)]

    with open_source(settings) as source:
        assert sorted(source.reports([ALL_TIME]).time_s) == sorted(source.reports(pieces).time_s) == clear_s
        assert source.left_out(ALL_TIME) == LeftOut(0, 0, repeated_time=12, skipped_time=0)
        # As a run sees it while the hour repeats, and the frontier waits.
        frontier = find_frontier(source, AUTUMN + HOUR / 2)
        assert "12 with a local time that a clock change repeats" in str(
            source.left_out(Period(frontier, frontier))
        )
        assert str(source.left_out(Period(AUTUMN + 9 * HOUR, AUTUMN + 10 * HOUR))) == ""
    assert "12 rows were left out" in check_source(settings).found["Local time"]


def test_the_hour_that_spring_skips_is_left_out_and_casts_doubt_on_the_zone(settings):
    settings = local_source("CET", "generate_series(timestamp '2024-03-31 01:00', '2024-03-31 04:00', '10m')")

    with open_source(settings) as source:
        assert sorted(source.reports([ALL_TIME]).time_s) == [
            (SPRING + minutes * MINUTE).timestamp() for minutes in range(-60, 61, 10)
        ]
    assert any("6 rows have a time that does not exist in CET" in p for p in check_source(settings).wrong)


def test_rows_with_no_usable_mmsi_position_or_time_are_counted(engine):
    execute(
        engine,
        f"""CREATE TABLE odd (mmsi text, ts timestamptz DEFAULT '{JULY}', lon float8, lat float8);
        INSERT INTO odd (mmsi, lon, lat) VALUES ('1', 5, 60), ('n/a', 5, 60), (NULL, NULL, NULL),
            ('2', 181, 91), ('3', NULL, 60), ('4', 'NaN', 60), ('5', 0, 0);
        INSERT INTO odd VALUES ('6', NULL, 5, 60), ('7', 'epoch', 5, 60), ('8', '-infinity', 5, 60)""",
    )

    assert check_source(Settings(source={"positions": "odd"})).found["Left out"] == (
        "of the sample, 2 rows with no usable MMSI and 4 with no usable position; "
        "of the table, 3 with no time or one before 2000"
    )


def types_at(settings, time, vessels):
    """As a run whose watched hour begins at that time takes them."""
    hour, vessels = Period(time, time + HOUR), np.array(vessels)
    with connect(settings) as connection, open_source(settings) as source:
        identities = Identities(connection, source)
        identities.copy(hour)
        identities.complete(hour, vessels)
        return [row[-1] for row in identities.current(vessels, time)]


@pytest.mark.parametrize("small_rows", [500_000, 1], ids=["small table", "large table"])
def test_types_count_from_their_local_time_and_corrections_of_any_age_are_found(
    engine, monkeypatch, small_rows
):
    monkeypatch.setattr("wakewatch.source.identity_copy.SMALL_ROWS", small_rows)
    execute(
        engine,
        """CREATE TABLE ships (mmsi integer, ts timestamp, ship_type integer);
        INSERT INTO ships VALUES (1, '2019-01-01', 70), (1, '2024-07-01 14:00', 80),
            (2, '2023-10-29 02:30', 30), (3, NULL, 52), (4, '-infinity', 60);
        INSERT INTO wakewatch.vessels (mmsi, ship_type, declared_class)
            SELECT generate_series(1, 4), 70, 'cargo'""",
    )
    settings = Settings(source={"identities": "ships", "time_zone": "CET"})
    assert types_at(settings, JULY - MINUTE, [1, 2, 3, 4]) == [70, 30, 52, 60]
    assert types_at(settings, JULY, [1]) == [80]

    execute(engine, "UPDATE ships SET ship_type = 37 WHERE mmsi = 2; DELETE FROM ships WHERE ship_type = 80")

    assert types_at(settings, JULY + 999 * HOUR, [1, 2, 3, 4]) == [70, 37, 52, 60]
