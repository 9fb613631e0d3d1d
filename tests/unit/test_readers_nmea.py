import re
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nmea_logs import payload, position, sentence, static, summed, tagged

from wakewatch.errors import WakewatchError
from wakewatch.ingest import lines
from wakewatch.ingest.files import ReportFile

FORMATS = Path(__file__).parents[3] / "shared/data/formats"
EPOCH, WHEN = 1706706309, datetime(2024, 1, 31, 13, 5, 9, tzinfo=UTC)
GATEHOUSE = "$" + summed("PGHP,1,2024,1,31,13,5,9,0,219,,2190077,1,62")
WHO = {"ts": WHEN, "mmsi": 219000001}
REPORT = WHO | {"lon": 11.5, "lat": -55.25, "sog": 12.5, "cog": 90.5}
IDENTITY = WHO | {"ship_type": 38, "name": "SEA LARK", "call_sign": "OXY1", "imo": 9043897}
PLAIN = sentence(position())
GOOD = tagged(EPOCH, PLAIN)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("nmea") / "log"


def read(path, *log):
    if log:
        path.write_text("\n".join(log))
    file = ReportFile(path)
    rows = pa.concat_tables(file.batches()).to_pylist()
    said = [{name: value for name, value in row.items() if value is not None} for row in rows]
    return said, {reason: rejected.rows for reason, rejected in file.rejected.items()}


@pytest.mark.parametrize(
    "log",
    [
        [GOOD],
        [tagged(EPOCH * 1000, sentence(position(), talker="BS"))],
        [f"{PLAIN},d-080,r003669946,{EPOCH},{EPOCH - 60}"],
        [f"{EPOCH} {PLAIN}"],
        ["# quay", GATEHOUSE, "", f"\\{summed('si:AISD')}\\", PLAIN, "$" + summed("GPZDA,1,2")],
        [tagged(EPOCH, ""), PLAIN],
    ],
)
def test_each_way_of_dating_a_sentence_gives_its_time(path, log):
    assert read(path, *log) == ([REPORT], {})


def test_a_log_without_times_is_refused(path):
    with pytest.raises(WakewatchError, match="have no times"):
        read(path, PLAIN)


@pytest.mark.parametrize(
    ("fields", "length", "values"),
    [
        (
            [(0, 6, 18), (46, 10, 1023), (57, 28, 600_000), (85, 27, 300_000), (112, 12, 3600), (124, 9, 7)],
            168,
            {"lon": 1, "lat": 0.5, "heading": 7},
        ),
        (
            [(0, 6, 19), (57, 28, 600_000), (143, 120, "TERN"), (263, 8, 12)],
            312,
            {"lon": 1, "lat": 0, "sog": 0, "cog": 0, "heading": 0, "name": "TERN", "ship_type": 12},
        ),
        ([(0, 6, 27), (44, 18, -600), (62, 17, 300), (79, 6, 63), (85, 9, 511)], 96, {"lon": -1, "lat": 0.5}),
        ([(0, 6, 24), (40, 120, "TERN")], 160, {"name": "TERN"}),
        ([(0, 6, 24), (38, 2, 1), (40, 8, 38), (90, 42, "OX2")], 168, {"ship_type": 38, "call_sign": "OX2"}),
    ],
)
def test_each_kind_of_message_gives_its_values(path, fields, length, values):
    log = tagged(EPOCH, sentence(payload(length, (8, 30, 219000001), *fields)))
    assert read(path, log) == ([WHO | values], {})


@pytest.mark.parametrize(
    ("log", "rejected"),
    [
        ([GOOD.replace(",A,", ",B,")], {"wrong checksum": 1}),
        ([GOOD.replace("c:17", "c:16")], {"wrong checksum": 1}),
        ([GOOD[:-9], "noise"], {"malformed sentence": 2}),
        ([tagged(EPOCH, sentence(position()[:18]))], {"truncated or damaged message": 1}),
        ([GATEHOUSE, PLAIN[:-9], PLAIN], {"malformed sentence": 1, "missing or unreadable time": 1}),
        ([GATEHOUSE.replace("2024", "2023"), PLAIN], {"missing or unreadable time": 1}),
        ([static()[1], static()[0]], {"incomplete or interleaved multipart message": 2}),
        (
            [tagged(EPOCH, static(mmsi, mmsi)[number]) for number in (0, 1) for mmsi in (30, 70)],
            {"incomplete or interleaved multipart message": 4},
        ),
    ],
)
def test_what_would_decode_wrongly_is_rejected(path, log, rejected):
    assert read(path, GOOD, *log, GOOD) == ([REPORT] * 2, rejected)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.floats(-180, 180), st.floats(1, 90), st.integers(0, 1022)), min_size=1, max_size=6),
    st.integers(50, 400),
)
def test_messages_survive_any_cut_into_blocks(path, motions, block_size):
    first, second = static()
    log, expected = [GOOD] * 50, [REPORT] * 50
    for lon, lat, tenths in motions:
        log += [GATEHOUSE, first, GATEHOUSE, sentence(position(219000001, lon, lat, tenths)), second]
        values = {"lon": lon, "lat": lat, "sog": tenths / 10}
        expected += [
            REPORT | {name: pytest.approx(value, abs=1e-5) for name, value in values.items()},
            IDENTITY,
        ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_CHARACTERS", block_size)
        assert read(path, *log) == (expected, {})


@pytest.mark.skipif(not FORMATS.exists(), reason="needs the real samples")
@pytest.mark.parametrize("name", ["gatehouse.nmea", "gatehouse-one-tanker.nmea"])
def test_the_real_logs_give_the_positions_that_pyais_finds_alone(name):
    from pyais.stream import FileReaderStream

    with FileReaderStream(str(FORMATS / name)) as stream:
        decoded = [
            (each.wrapper_msg, each.decode()) for each in stream if each.ais_id in (1, 2, 3, 18, 19, 27)
        ]
    expected = [
        (wrapper.timestamp.replace(tzinfo=UTC), said.mmsi, said.lon, said.lat)
        for wrapper, said in decoded
        if said.mmsi and abs(said.lon) <= 180 and abs(said.lat) <= 90 and (said.lon or said.lat)
    ]
    rows, _ = read(FORMATS / name)
    placed = [row for row in rows if "lon" in row]
    assert [(row["mmsi"], row["lon"], row["lat"]) for row in placed] == [each[1:] for each in expected]
    # A few sentences have an epoch of their own, which pyais ignores.
    redated = sum(row["ts"] != each[0] for row, each in zip(placed, expected, strict=True))
    assert redated <= len(re.findall(r"\*\w\w,.*\d{10}", (FORMATS / name).read_text()))
