"""Finds the AIS sentences in lines of an NMEA log, checks them, and dates them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.ingest.blocks import Skipped
from wakewatch.ingest.cells import mask, matches, part
from wakewatch.ingest.times import epochs

_SENTENCE = (
    r"^(?P<before>(?:[^!$\\]|\\[^\\]*\\)*)[!$]"
    r"(?P<body>..VD[MO],[1-9],[1-9],\d?,[^,]?,[0-W`-w]*,[0-5])\*(?P<sum>[[:xdigit:]]{2})(?P<after>.*)"
)
_TAGGED_TIME = r"\\(?P<body>(?:[^\\*]*,)?c:(?P<time>\d+(?:\.\d+)?)[^\\*]*)(?:\*(?P<sum>[[:xdigit:]]{2}))?\\"
_EPOCH = r"(?:^|[,;\s])(?P<time>\d{10}(?:\d{3})?(?:\.\d+)?)(?:[,;:\s]|$)"
_GATEHOUSE = (
    r"\$(?P<body>PGHP,1,(?P<year>\d{4}),(?P<month>\d\d?),(?P<day>\d\d?),(?P<hour>\d\d?),(?P<minute>\d\d?),"
    r"(?P<second>\d\d?),(?P<ms>\d{1,3}),[^*]*)\*(?P<sum>[[:xdigit:]]{2})"
)
# Blank lines, comments and tag blocks on their own. They come between a time and its sentence.
_ASIDE = r"^\s*(#.*|(\\[^\\]*\\)*)\s*$"
_OTHER_SENTENCE = r"^([^!$\\]|\\[^\\]*\\)*[!$][A-Z0-9]{4,6},"
_HEX = pa.array([f"{value:02X}" for value in range(256)])
NO_TIME = 0


@dataclass(frozen=True)
class Sentences:
    """The sound sentences: the index of each one's line, its text between `!` and `*`, and its time."""

    rows: NDArray[np.intp]
    bodies: list[bytes]
    time_us: NDArray[np.int64]
    skipped: list[Skipped]
    # A time on the last lines, whose sentence is in the next block.
    next_time_us: int


def read_sentences(lines: pa.Array, first_number: int, time_before_us: int) -> Sentences:
    is_ais = matches(lines, r"[!$]..VD[MO],")
    rows, others = np.flatnonzero(is_ais), np.flatnonzero(~is_ais)
    parts = pc.extract_regex(lines.take(rows), _SENTENCE)
    before, after = pc.struct_field(parts, "before"), pc.struct_field(parts, "after")
    time_us, tags_sound = _tagged_times(before)
    whole = mask(parts.is_valid())
    sound = _sums_agree(parts) & tags_sound
    for text in after, before:
        if (undated := np.flatnonzero((time_us == NO_TIME) & matches(text, r"\d{10}"))).size:
            found = pc.struct_field(pc.extract_regex(text.take(undated), _EPOCH), "time")
            time_us[undated] = _microseconds(epochs(found))

    # A line that holds only a time dates the next sentence, and no later one.
    rest = lines.take(others)
    stamps, counts = np.zeros(len(lines), np.int64), np.ones(len(lines), np.bool_)
    aside = matches(rest, _ASIDE)
    stamps[others] = np.where(aside, _tagged_times(rest)[0], _gatehouse_times(rest))
    counts[others] = ~aside | (stamps[others] != NO_TIME)
    preceding = np.append(time_before_us, stamps[counts])
    time_us = np.where(time_us == NO_TIME, preceding[np.cumsum(counts)[rows] - 1], time_us)

    faults = {
        "malformed sentence": np.union1d(rows[~whole], others[~aside & ~matches(rest, _OTHER_SENTENCE)]),
        "wrong checksum": rows[whole & ~sound],
    }
    return Sentences(
        rows[sound],
        pc.struct_field(parts, "body").filter(sound).cast(pa.binary()).to_pylist(),
        time_us[sound],
        [Skipped(reason, first_number + found, lines.take(found)) for reason, found in faults.items()],
        int(preceding[-1]),
    )


def _tagged_times(text: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The time in each tag block, and whether nothing is wrong with that block."""
    parts = pc.extract_regex(text, _TAGGED_TIME)
    sound = _sums_agree(parts) | ~matches(pc.struct_field(parts, "sum"), ".")
    return np.where(sound, _microseconds(epochs(pc.struct_field(parts, "time"))), NO_TIME), sound


def _gatehouse_times(lines: pa.Array) -> NDArray[np.int64]:
    parts = pc.extract_regex(lines, _GATEHOUSE)
    year, month, day, hour, minute, second, ms = (
        part(parts, name).astype(np.int64)
        for name in ("year", "month", "day", "hour", "minute", "second", "ms")
    )
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    exists &= (hour < 24) & (minute < 60) & (second <= 60)
    time_ms = dates.astype("datetime64[ms]").view(np.int64) + ((hour * 60 + minute) * 60 + second) * 1000 + ms
    return np.where(exists & _sums_agree(parts), time_ms * 1000, NO_TIME)


def _sums_agree(parts: pa.Array) -> NDArray[np.bool_]:
    """Whether the bytes of each `body`, combined by exclusive or, give its `sum`."""
    bodies = pc.struct_field(parts, "body").fill_null("")
    ends = np.cumsum(pc.binary_length(bodies).to_numpy())
    running = np.append(
        np.uint8(0), np.bitwise_xor.accumulate(np.frombuffer(bodies.buffers()[2] or b"", np.uint8))
    )
    sums = running[ends] ^ running[np.append(0, ends)[:-1]]
    return mask(pc.equal(_HEX.take(sums), pc.ascii_upper(pc.struct_field(parts, "sum"))))


def _microseconds(times: pa.Array) -> NDArray[np.int64]:
    return times.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
