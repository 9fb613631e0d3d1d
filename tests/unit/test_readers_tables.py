"""Tables other than NOAA's: their headers, zones, date orders, scales and containers."""

import gzip
import json
import re
import struct
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.ingest import lines
from wakewatch.ingest.files import ReportFile
from wakewatch.ingest.options import DateOrder, ReadOptions, parse_columns, parse_scales, parse_zone
from wakewatch.ingest.ship_types import type_codes

FORMATS = Path(__file__).parents[3] / "shared/data/formats"
WHEN = datetime(2024, 1, 31, 13, 5, 9, tzinfo=UTC)
REPORT = {"ts": WHEN, "mmsi": 412000001, "lon": 121.5, "lat": 31.25, "sog": 12.5, "cog": 90, "ship_type": 30}
ENGLISH = "MMSI,Time (UTC),Longitude,Latitude,Speed,Course,Ship type\n"
ROW = "412000001,2024-01-31 13:05:09,121.5,31.25,12.5,90,Fishing\n"
CHINESE = "MMSI,时间,经度,纬度,对地航速(kn),对地航向(°),船舶类型\n"
CHINESE += "412000001,2024/1/31 21:05:09,121.5,31.25,12.5,90,渔船\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "ais.csv"


def read(path, content=None, zone=None, columns=None, scale=(), order=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    given_columns = {"columns": parse_columns(columns)} if columns else {}
    options = ReadOptions(None, order, zone and parse_zone(zone), scales=parse_scales(scale), **given_columns)
    file = ReportFile(path, options)
    rows = pa.concat_tables(file.batches()).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows], file


def rejects(file):
    return {reason: [row.line_number for row in each.kept] for reason, each in file.rejected.items()}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ENGLISH + ROW, {}),
        (ENGLISH + ROW, {"zone": "Asia/Shanghai"}),
        (ENGLISH.replace("UTC", "UTC-5") + ROW.replace("13:", "08:"), {}),
        (ENGLISH.replace(" (UTC)", "") + ROW.replace("13:", "14:"), {"zone": "Europe/Oslo"}),
        (ENGLISH.replace(" (UTC)", "") + ROW.replace(":09", ":09Z"), {"zone": "+08:00"}),
        (ENGLISH.replace(" (UTC)", "") + ROW.replace("2024-01-31 13:05:09", "1706706309"), {}),
        (ENGLISH.replace(" (UTC)", "") + ROW.replace("2024-01-31 13:05:09", "1706706309000"), {}),
        (ENGLISH + ROW.replace("2024-01-31 13:05:09", "20240131130509"), {}),
        (ENGLISH + ROW.replace("2024-01-31 13:05:09", '"Jan 31, 2024 1:05:09 PM"'), {}),
        (ENGLISH.replace("Time", "Date,Time") + ROW.replace("2024-01-31 ", "31/01/2024,"), {}),
        (ENGLISH + ROW.replace("121.5,31.25", "121°30.0'E,N31°15'"), {}),
        (ENGLISH.replace("Speed", "SPEED_KNOTSx10") + ROW.replace("12.5", "125"), {}),
        (ENGLISH.replace("Speed", "Speed (km/h)") + ROW.replace("12.5", "23.15"), {}),
        (ENGLISH.replace("Speed", "Speed,SOG") + ROW.replace("12.5", "99,12.5"), {}),
        (ENGLISH + ROW.replace("121.5,31.25", "72900000,18750000"), {"scale": ["position=600000"]}),
        (ENGLISH + ROW.replace("12.5,90", "125,900"), {"scale": ["sog=10", "cog=10"]}),
        (ENGLISH.replace("MMSI", "Boat") + ROW, {"columns": "mmsi=Boat"}),
        ("x," + ROW, {"columns": "-,mmsi,time,lon,lat,sog,cog,ship_type", "zone": "UTC"}),
        (CHINESE.replace("时间", "北京时间"), {}),
        (CHINESE.replace("2024/1/31 21:05:09", "2024年1月31日 下午9:05:09"), {"zone": "UTC+8"}),
        *(
            (CHINESE.encode(encoding), {"zone": "Asia/Shanghai"})
            for encoding in ("gb18030", "utf-8", "utf-8-sig", "utf-16")
        ),
    ],
)
def test_each_way_of_writing_a_report_gives_that_report(path, content, options):
    assert read(path, content, **options)[0] == [REPORT]


def test_west_and_south_are_negative_and_a_hemisphere_of_the_other_axis_is_rejected(path):
    rows = (ROW.replace("121.5,31.25", place) for place in ("74.25W,33°30'36S", "31.25N,121.5E"))
    reports, file = read(path, ENGLISH + "".join(rows))
    assert reports == [REPORT | {"lon": -74.25, "lat": pytest.approx(-33.51)}]
    assert rejects(file) == {"missing or unreadable position": [3]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CHINESE, {}, "--time-zone"),
        (ENGLISH.replace(" (UTC)", "") + ROW, {}, "--time-zone"),
        (ENGLISH + ROW, {"zone": "Mars/Olympus"}, "not a time zone"),
        (ENGLISH + ROW.replace("121.5,31.25", "121500000,31250000"), {}, "--scale position"),
        (ENGLISH + ROW, {"scale": ["position=600000"]}, "in degrees already"),
        (ENGLISH + ROW.replace("12.5", "125"), {}, "--scale sog=10"),
        (ENGLISH + ROW.replace(",90", ",900"), {}, "--scale cog=10"),
        (ENGLISH + ROW, {"scale": ["sog=0"]}, "--scale takes"),
        (ROW, {}, "--columns"),
        (ROW, {"columns": "mmsi,time,lon,lat"}, "7 columns"),
        (ROW, {"columns": "mmsi,time,lon,-,-,-,-"}, "must also name latitude"),
        (ENGLISH + ROW, {"columns": "sog=Velocity"}, "no column 'Velocity'"),
        ("MMSI,Time (UTC),X,Y,Ship type\n1,2024-01-31 13:05,5,6,30", {}, "longitude, latitude"),
    ],
)
def test_what_cannot_be_known_is_refused_with_the_option_that_settles_it(path, content, options, message):
    with pytest.raises(WakewatchError, match=message):
        read(path, content, **options)


def test_slow_speeds_in_tenths_are_told_from_knots_by_the_distance_covered(path):
    def voyage(speed):
        """Three knots north: a minute of latitude every 20 minutes."""
        times = (WHEN + timedelta(minutes=20 * leg) for leg in range(8))
        return ENGLISH + "".join(f"1,{ts},5,{50 + n / 60},{speed},0,30\n" for n, ts in enumerate(times))

    assert {each["sog"] for each in read(path, voyage(3))[0]} == {3}
    with pytest.raises(WakewatchError, match="--scale sog=10"):
        read(path, voyage(30))


def test_a_local_time_that_came_twice_is_rejected(path):
    rows = (ROW.replace("2024-01-31 13:05:09", f"2024-10-27 0{hour}:30:00") for hour in (1, 2, 3))
    reports, file = read(path, ENGLISH.replace(" (UTC)", "") + "".join(rows), zone="Europe/Oslo")
    assert [f"{each['ts']:%d %H:%M}" for each in reports] == ["26 23:30", "27 02:30"]
    assert rejects(file) == {"local time that a clock change repeats or skips": [3]}


@settings(max_examples=40)
@given(
    st.lists(st.dates(datetime(2020, 1, 1).date(), datetime(2020, 12, 31).date()), min_size=1, max_size=60),  # noqa: DTZ001
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]),
)
def test_day_order_is_settled_by_any_date_in_the_file_or_not_at_all(path, days, pattern):
    content = ENGLISH + ROW * 50 + "".join(ROW.replace("2024-01-31", day.strftime(pattern)) for day in days)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_CHARACTERS", 500)
        if all(day.day <= 12 for day in days) and any(day.day != day.month for day in days):
            with pytest.raises(WakewatchError, match="--date-order"):
                read(path, content)
        else:
            assert [each["ts"].date() for each in read(path, content)[0][50:]] == days


def test_dates_in_both_orders_leave_the_others_in_doubt(path):
    rows = "".join(ROW.replace("2024-01-31", day) for day in ("31/01/2024", "01/31/2024", "01/02/2024"))
    with pytest.raises(WakewatchError, match="both orders"):
        read(path, ENGLISH + rows)


@pytest.mark.parametrize("order", [None, DateOrder.MONTH_FIRST])
def test_danish_files_are_day_first_and_hold_more_than_ships(path, order):
    header = "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,IMO,Callsign,Ship type,Cargo type\n"
    rows = (
        f"01/09/2025 00:00:00,{station},219000001,55.5,11.5,Unknown,Unknown,Undefined,Category X\n"
        for station in ("Base Station", "Class B")
    )
    reports, file = read(path, header + "".join(rows), order=order)
    september = datetime(2025, 9, 1, tzinfo=UTC)
    assert reports == [{"ts": september, "mmsi": 219000001, "lon": 11.5, "lat": 55.5, "ship_type": 0}]
    assert rejects(file) == {"not a ship": [2]}


def test_ship_types_are_read_from_codes_and_words():
    expected = {
        None: [None, "", " "],
        0: ["Undefined", "Reserved", "Inland, Unknown", "Beacon, Port Hand", "Teapot", "-1", "1e9"],
        30: ["30", "30.0", "Fishing", "FISHING VESSEL", "Trawler", "渔船", "30 - Fishing"],
        32: ["Towing long/wide"],
        52: ["Tug", "Tug/Supply Vessel", "拖轮"],
        55: ["Fishery Patrol", "Law enforcement", "渔政船"],
        60: ["Ro-Ro/Passenger", "Passengers Ship", "客船"],
        70: ["Fish Carrier", "Bulk Carrier", "Cargo, Reserved for future use", "货船", "渔业运输船"],
        80: ["Oil/Chemical Tanker", "LNG Carrier", "油轮"],
        90: ["Other", "Fishery Research Vessel", "Fire Fighting Vessel"],
    }
    for code, cells in expected.items():
        assert type_codes(pa.array(cells)).to_pylist() == [code] * len(cells)


def write_parquet(path, geo=None, **columns):
    table = pa.table(
        {"mmsi": [412000001], "ts": [WHEN], "sog": [12.5], "cog": [90], "ship_type": [30]} | columns
    )
    described = {"primary_column": "geometry", "columns": {"geometry": geo}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(described)} if geo else {}), path)
    return path


def wkb(x, y):
    return struct.pack("<BIdd", 1, 1, x, y)


@pytest.mark.parametrize(
    "columns",
    [
        {"lon": [121.5], "lat": [31.25], "heading": [float("nan")], "imo": [float("nan")]},
        {"lon": ["121.5"], "lat": [31.25], "ts": [1706706309], "mmsi": ["412000001"], "ship_type": ["渔船"]},
        {"lon": [121.5], "lat": [31.25], "ts": pa.array([WHEN], pa.timestamp("ns", "Asia/Shanghai"))},
        {"geometry": [wkb(121.5, 31.25)], "geo": {"encoding": "WKB"}},
        {"geometry": [{"x": 121.5, "y": 31.25}], "geo": {"encoding": "point", "crs": "EPSG:4326"}},
    ],
)
def test_parquet_gives_the_report_whatever_its_column_types(path, columns):
    assert read(write_parquet(path, **columns))[0] == [REPORT]


def test_projected_geoparquet_comes_out_in_degrees(path):
    # UTM zone 32 has its false origin on the equator at 9 degrees east.
    write_parquet(path, {"encoding": "WKB", "crs": "EPSG:32632"}, geometry=[wkb(500_000, 0)])
    assert read(path)[0] == [REPORT | {"lon": pytest.approx(9), "lat": pytest.approx(0)}]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lon": [1], "lat": [1], "mmsi": pa.array([412000001.0], pa.float32())}, "32-bit floats"),
        ({"lon": [1], "lat": [1], "ts": [WHEN.replace(tzinfo=None)]}, "--time-zone"),
        ({"lon": [181], "lat": [91]}, "position not available, first on line 1: .*longitude=181"),
        ({"geometry": [wkb(1, 1)], "geo": {"encoding": "WKB", "crs": None}}, "no coordinate system"),
        ({"geometry": [b"junk"], "geo": {"encoding": "WKB"}}, "unreadable position"),
    ],
)
def test_parquet_that_cannot_be_trusted_is_refused(path, columns, message):
    with pytest.raises(WakewatchError, match=message):
        read(write_parquet(path, **columns))


def test_a_workbook_gives_the_reports_of_every_sheet_that_has_them(path):
    midnight = WHEN.replace(hour=0, minute=0, second=0)
    options = {"default_date_format": "dd/mm/yy hh:mm", "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("Notes").write("A1", "Exported on Monday")
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Reports")
        sheet.write("B2", "Harbour\nexport")
        sheet.write_row("B4", ENGLISH.strip().split(","))
        for number, (ts, lat) in enumerate([(midnight, 31.25), (WHEN, 31.25), (WHEN, 91)], 5):
            sheet.write_row(f"B{number}", [412000001, ts, 121.5, lat, 12.5, 90, "Fishing"])
    reports, file = read(path)
    assert reports == [REPORT | {"ts": midnight}, REPORT]
    assert rejects(file) == {"position not available": [7]}


def test_an_archive_gives_the_reports_of_all_its_members(path, tmp_path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("b.csv.gz", gzip.compress((ENGLISH + ROW).encode()))
        archive.write(write_parquet(tmp_path / "a", lon=[121.5], lat=[31.25]), "a.parquet")
        archive.writestr("README.txt", "AIS for January")
        archive.writestr("__MACOSX/._b.csv", b"\0\5")
    reports, file = read(path)
    assert reports == [REPORT] * 2
    assert file.notes == ["Passed over README.txt, which is not AIS"]


def test_a_folder_is_walked_in_order_and_only_files_named_as_ais_must_load(tmp_path):
    (tmp_path / "b").mkdir()
    for name in "c.txt", "b/a.csv", "a.csv":
        (tmp_path / name).write_text(ENGLISH + ROW)
    (tmp_path / "README").write_text("AIS for January")
    result = CliRunner().invoke(app, ["ingest", "--dry-run", str(tmp_path)])
    loaded = [line.split(": ")[0] for line in result.stdout.splitlines() if "1 usable" in line]
    assert (result.exit_code, loaded) == (0, [str(tmp_path / name) for name in ("a.csv", "b/a.csv", "c.txt")])
    (tmp_path / "README").rename(tmp_path / "d.csv")
    assert CliRunner().invoke(app, ["ingest", "--dry-run", str(tmp_path)]).exit_code == 1


def endless_line(path):
    path.write_bytes(gzip.compress((ENGLISH + ROW).encode()) + gzip.compress(b"x" * 10**7) * 1000)


def endless_blanks(path):
    path.write_bytes(gzip.compress((ENGLISH + ROW).encode()) + gzip.compress(b"\n" * 10**7) * 100)


def far_corner(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "MMSI")
        sheet.write("CL1048576", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
def test_small_files_that_unpack_without_end_are_refused_under_a_memory_cap(tmp_path):
    messages = {
        endless_line: "limit of 10,000 bytes",
        endless_blanks: "250 MB",
        far_corner: "limit of 1,800 MB",
    }
    for write in messages:
        write(tmp_path / write.__name__)
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2); "
        "from wakewatch.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "ingest", "--dry-run", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 1
    for write, message in messages.items():
        assert re.search(f"{write.__name__}: .*{message}", done.stderr)
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(not FORMATS.exists(), reason="needs the real samples")
@pytest.mark.parametrize(
    ("name", "options", "count", "first"),
    [
        ("dma-2026.csv", {}, 4351, ("2026-04-26 00:00:00", 211429600, 8.575183, 54.693287, 0)),
        ("kystverket.csv", {}, 1252, ("2020-01-02 09:35:15", 257025170, 9.41049, 63.5898, 5)),
        ("gibraltar-tenths.csv", {}, 2000, ("2016-06-01 04:43:48", 211325220, -5.3571582, 36.157688, 0)),
        (
            "chinese-no-header.csv",
            {"columns": "time,mmsi,-,sog,lon,lat,cog", "zone": "Asia/Shanghai"},
            40,
            ("2020-07-27 01:20:04", 413706230, 121.498667, 31.37598, pytest.approx(3.6)),
        ),
    ],
)
def test_the_real_samples_begin_with_the_values_on_their_first_line(name, options, count, first):
    reports, _ = read(FORMATS / name, **options)
    values = (f"{reports[0]['ts']:%F %T}", *(reports[0][key] for key in ("mmsi", "lon", "lat", "sog")))
    assert (len(reports), values) == (count, first)
