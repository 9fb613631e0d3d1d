import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from noaa_files import HEADER, row, write

from wakewatch.errors import WakewatchError
from wakewatch.ingest import lines
from wakewatch.ingest.files import ReportFile
from wakewatch.ingest.identities import IdentityLog
from wakewatch.ingest.options import DateOrder, ReadOptions
from wakewatch.ingest.times import read_times

FORMATS = Path(__file__).parents[3] / "shared/data/formats"
CLEAN = f"{HEADER}\n{row()}\n"
EXPECTED = {
    "ts": datetime(2024, 1, 31, 13, 5, 9, tzinfo=UTC),
    "mmsi": 367000001,
    "lon": -74.25,
    "lat": 40.5,
    "sog": 12.5,
    "cog": 90,
    "heading": 95,
    "ship_type": 71,
    "registry_type": 70,
    "name": "SEA LARK",
    "call_sign": "WXY123",
    "imo": 9043897,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("readers") / "ais.csv"


def read(path, **options):
    file = ReportFile(path, ReadOptions(**options))
    reports = pa.concat_tables(file.batches()).to_pylist()
    return reports, {reason: rejected.rows for reason, rejected in file.rejected.items()}


def zipped(*contents):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for number, content in enumerate(contents):
            members.writestr(f"AIS/{number}.csv", content)
    return archive.getvalue()


PACKERS = {"zip": zipped, "gz": gzip.compress, "zst": lambda data: pa.compress(data, "zstd", asbytes=True)}
SAVED_AS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "header case": f"{HEADER.upper()}\n{row()}",
    "title and blank rows": f"Harbour export,,\n\n{HEADER}\n  \n{row()}\n,,,,,,,,,,,\n\n",
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in (HEADER, row())),
    "reversed columns": "\n".join(",".join(line.split(",")[::-1]) for line in (HEADER, row())),
    "2025 layout": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,imo,call_sign,"
    "vessel_type,cargo\n"
    "367000001,2024-01-31 13:05:09,-74.25,40.5,12.5,90,95,SEA LARK,IMO9043897,WXY123,70,71",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_users_save_it_gives_the_clean_result(path, form):
    path.write_bytes(SAVED_AS[form].encode())
    assert read(path) == ([EXPECTED], {})


@pytest.mark.parametrize("packer", PACKERS)
def test_packed_files_are_read_whole_or_refused(path, packer):
    packed = PACKERS[packer](CLEAN.encode())
    path.write_bytes(packed)
    assert read(path) == ([EXPECTED], {})
    for length in range(4, len(packed), 7):
        path.write_bytes(packed[:length])
        with pytest.raises(WakewatchError, match="damaged or cut short"):
            read(path)


@pytest.mark.parametrize(
    ("given_cells", "values"),
    [
        ({"SOG": 102.3, "COG": 360, "Heading": 511}, {"sog": None, "cog": None, "heading": None}),
        ({"SOG": -0.1, "COG": -49.6, "Heading": 456}, {"sog": None, "cog": None, "heading": None}),
        ({"SOG": "", "COG": "NULL", "Heading": " "}, {"sog": None, "cog": None, "heading": None}),
        ({"COG": -109.6}, {"cog": 300}),
        ({"Cargo": 0}, {"ship_type": 70}),
        ({"Cargo": "", "VesselType": 1001}, {"ship_type": 1001, "registry_type": 1001}),
        ({"Cargo": 12, "VesselType": ""}, {"ship_type": 12, "registry_type": None}),
        ({"IMO": "IMO0000000"}, {"imo": None}),
        ({"MMSI": 1234}, {"mmsi": 1234}),
        ({"MMSI": '"367,000,001"'}, {}),
        ({"VesselName": '"LARK, SEA"'}, {"name": "LARK, SEA"}),
        ({"VesselName": '"PI""ILANI'}, {"name": 'PI"ILANI'}),
        ({"VesselName": "SEA LARK\0"}, {}),
        ({"BaseDateTime": "31.01.2024 13:05:09"}, {}),
        ({"BaseDateTime": "1/31/2024 1:05:09 PM"}, {}),
        ({"BaseDateTime": "31 Jan 2024 13:05:09"}, {}),
        ({"BaseDateTime": "2024-01-31T21:05:09+08:00"}, {}),
    ],
)
def test_values_are_decoded(path, given_cells, values):
    assert read(write(path, row(**given_cells), row(**given_cells))) == ([EXPECTED | values] * 2, {})


def test_a_stray_quote_that_a_spreadsheet_closed_a_line_later_loses_no_row(path):
    write(path, row(VesselName='"PI""ILANI'), row(VesselName='PI""ILANI') + '",,,,')
    assert read(path) == ([EXPECTED | {"name": 'PI"ILANI'}] * 2, {})


def test_only_mmsi_time_and_position_are_required(path):
    path.write_text("mmsi,base_date_time,longitude,latitude\n367000001,2024-01-31 13:05:09,-74.25,40.5\n")
    known = {name: EXPECTED[name] for name in ("mmsi", "ts", "lon", "lat")}
    assert read(path) == ([dict.fromkeys(EXPECTED) | known], {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (row(LON=181), "position not available"),
        (row(LAT=91), "position not available"),
        (row(LON=0, LAT=0), "position not available"),
        (row(LAT="inf"), "position not available"),
        (row(LON="74.25-"), "missing or unreadable position"),
        (row(LAT="north"), "missing or unreadable position"),
        (row(MMSI="3.67E+08"), "missing or unreadable MMSI"),
        (row(MMSI=2**32 + 5), "missing or unreadable MMSI"),
        (row(BaseDateTime="2024-01-31"), "missing or unreadable time"),
        (row(BaseDateTime="2024-02-30 00:00:00"), "missing or unreadable time"),
        (row(BaseDateTime="31/01/24 00:00:00"), "missing or unreadable time"),
        (row(BaseDateTime="1970-01-01 00:00:00"), "impossible date"),
        (row(BaseDateTime="9999-01-01 00:00:00"), "impossible date"),
        (row(SOG="12 km/h"), "unreadable sog"),
        (row()[:40], "malformed row"),
        (row(VesselName="LARK, SEA"), "malformed row"),
    ],
)
def test_a_bad_row_is_counted_and_skipped(path, line, reason):
    assert read(write(path, row(), line, row())) == ([EXPECTED] * 2, {reason: 1})
    with pytest.raises(WakewatchError, match=f"no usable report:\n  1 {reason}, first on line 3"):
        read(write(path, "", line))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "only a header"),
        (CLEAN.replace("LAT", "Y").encode(), "column for latitude"),
        (CLEAN.replace("SOG", "Latitude").encode(), "both hold the latitude"),
        ((CLEAN + CLEAN.replace("LAT,LON", "LON,LAT")).encode(), "second header"),
        (bytes(range(256)) * 4, "--encoding"),
        ((CLEAN + f"{row()}\n" * 1000 + row(VesselName="ÆRØ")).encode("cp1252"), "--encoding"),
        (b"x" * 20_000, "line 1 is longer"),
        (CLEAN.encode() + b"x" * 20_000, "line 3 is longer"),
        (zipped(CLEAN, "a,b\n1,2"), "AIS/1.csv: no header"),
        (CLEAN.replace("2024-01-31T", "01/02/2024 ").encode(), "--date-order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_the_cause(path, content, message):
    path.write_bytes(content)
    with pytest.raises(WakewatchError, match=message):
        read(path)


def test_another_encoding_can_be_named(path):
    path.write_bytes(CLEAN.encode("utf-16-be"))
    assert read(path, encoding="utf-16-be") == ([EXPECTED], {})


@given(
    st.datetimes(datetime(2000, 1, 2), datetime(2040, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.integers(-48, 56),
    st.sampled_from(
        [
            ("%Y/%m/%d %H:%M:%S.%f%z", None),
            ("%d %B %Y %H:%M:%S.%f %z", None),
            ("%d.%m.%Y %H:%M:%S,%f%z", None),
            ("%d/%m/%Y %H:%M:%S.%f%z", DateOrder.DAY_FIRST),
            ("%m/%d/%Y %I:%M:%S.%f %p %z", DateOrder.MONTH_FIRST),
        ]
    ),
)
def test_any_spelling_of_a_time_gives_that_time(moment, zone_quarters, spelling):
    pattern, order = spelling
    text = moment.astimezone(timezone(timedelta(minutes=15 * zone_quarters))).strftime(pattern)
    assert read_times(pa.array([text]), order).in_utc(UTC)[0].as_py() == moment


junk = st.text(st.sampled_from('",;x0-. \t\0é'), max_size=8)
damaged_rows = st.builds(lambda column, cell: row(**{column: cell}), st.sampled_from(HEADER.split(",")), junk)


@settings(max_examples=60)
@given(st.lists(damaged_rows, min_size=1, max_size=5), st.sampled_from([50, 300, 10_000]))
def test_damaged_rows_are_all_accounted_for_and_spare_their_neighbours(path, damaged, block_size):
    write(path, *(line for bad in damaged for line in (bad, row(MMSI=987654321))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_CHARACTERS", block_size)
        reports, rejected = read(path)
    assert len(reports) + sum(rejected.values()) == 2 * len(damaged)
    assert reports.count(EXPECTED | {"mmsi": 987654321}) == len(damaged)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([30, 70, 0, ""]), min_size=1, max_size=25), st.randoms())
def test_identities_keep_the_ends_of_each_known_types_run_in_any_row_order(path, types, random):
    rows = [row(BaseDateTime=f"2024-01-31 00:{n:02}:00", VesselType=t, Cargo="") for n, t in enumerate(types)]
    random.shuffle(rows)
    log = IdentityLog(io.BytesIO())
    for batch in pa.concat_tables(ReportFile(write(path, *rows)).batches()).to_batches(max_chunksize=4):
        log.add(pa.Table.from_batches([batch]))
    kept = {(each["ts"].minute, each["ship_type"]) for each in pa.concat_tables(log.run_ends()).to_pylist()}

    said = [(minute, code) for minute, code in enumerate(types) if code != ""]
    known = [pair for pair in said if pair[1]]
    runs = [list(run) for _, run in groupby(known, key=lambda pair: pair[1])]
    assert kept >= {run[end] for run in runs for end in (0, -1)}
    assert kept <= {(minute, None if code == "" else code) for minute, code in enumerate(types)}
    assert len(kept) <= 2 + 2 * len(list(groupby(code for _, code in said)))


@pytest.mark.skipif(not FORMATS.exists(), reason="needs the real samples")
@pytest.mark.parametrize("name", ["noaa-2016.csv", "noaa-2020-reordered.csv", "noaa-2023.csv"])
def test_every_row_of_the_real_samples_has_the_values_on_its_line(name):
    header, *rows = (line.split(",") for line in (FORMATS / name).read_text().splitlines())
    reports, rejected = read(FORMATS / name)
    assert rejected == {}
    for report, line in zip(reports, rows, strict=True):
        source = dict(zip(header, line, strict=False))
        assert report["ts"].isoformat() == source["BaseDateTime"] + "+00:00"
        assert [report[key] for key in ("mmsi", "lon", "lat")] == [
            float(source[key]) for key in ("MMSI", "LON", "LAT")
        ]
        course = round(float(source["COG"]) % 409.6, 1)
        assert report["cog"] == (pytest.approx(course) if course < 360 else None)
