"""Finds the AIS sentences in the lines of an NMEA log, verifies their checksums, and gives each its time.

It works on whole columns. With pyais doing this line by line, reading a log took 1.7 times as long.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.ingest.cells import group_numbers, mask, matches
from wakewatch.ingest.rejects import Reject
from wakewatch.ingest.times import read_epochs

_SENTENCE = (
    r"^(?P<before>(?:[^!$\\]|\\[^\\]*\\)*)[!$]"
    r"(?P<body>..VD[MO],[1-9],[1-9],\d?,[^,]?,[0-W`-w]*,[0-5])\*(?P<sum>[[:xdigit:]]{2})(?P<after>.*)"
)
_TAGGED_TIME = r"\\(?P<body>(?:[^\\*]*,)?c:(?P<time>\d+(?:\.\d+)?)[^\\*]*)(?:\*(?P<sum>[[:xdigit:]]{2}))?\\"
_EPOCH = r"(?:^|[,;\s])(?P<time>\d{10}(?:\d{3})?(?:\.\d+)?)(?:[,;:\s]|$)"
_GATEHOUSE = (
    r"\$(?P<body>PGHP,1,(?P<time>\d{4}(?:,\d\d?){5}),(?P<ms>\d{1,3}),[^*]*)\*(?P<sum>[[:xdigit:]]{2})"
)
# Blank lines, comments and tag blocks on their own. They come between a time and its sentence.
_NO_SENTENCE = r"^\s*(#.*|(\\[^\\]*\\)*)\s*$"
_OTHER_SENTENCE = r"^([^!$\\]|\\[^\\]*\\)*[!$][A-Z0-9]{4,6},"
_HEX = pa.array([f"{value:02X}" for value in range(256)])
NO_TIME = 0


def find_sentences(chunks: Iterator[pa.Table], reject: Reject) -> Iterator[pa.Table]:
    """The valid sentences, with two more columns: the `body` between `!` and `*`, and `time_us`."""
    above_us = np.array([NO_TIME])
    for chunk in chunks:
        is_ais = matches(chunk["line"], r"[!$]..VD[MO],")
        sentences, others = chunk.filter(is_ais), chunk["line"].filter(~is_ais).combine_chunks()
        parts = pc.extract_regex(sentences["line"].combine_chunks(), _SENTENCE)
        before, body, after = (pc.struct_field(parts, group) for group in ("before", "body", "after"))
        time_us, tags_valid = _tagged_times(before)
        for text in after, before:
            undated = (time_us == NO_TIME) & matches(text, r"\d{10}")
            time_us[undated] = _epoch_us(pc.extract_regex(text.filter(undated), _EPOCH))

        # A line that holds only a time dates the next sentence, and no later one.
        no_sentence = matches(others, _NO_SENTENCE)
        line_times_us, resets_time = np.full(len(chunk), NO_TIME), np.ones(len(chunk), np.bool_)
        line_times_us[~is_ais] = np.where(no_sentence, _tagged_times(others)[0], _gatehouse_times(others))
        resets_time[~is_ais] = ~no_sentence | (line_times_us[~is_ais] != NO_TIME)
        above_us = np.append(above_us[-1], line_times_us[resets_time])
        time_us = np.where(time_us == NO_TIME, above_us[np.cumsum(resets_time)[is_ais] - 1], time_us)

        malformed, valid = np.empty(len(chunk), np.bool_), _checksums_match(parts) & tags_valid
        malformed[is_ais] = mask(parts.is_null())
        malformed[~is_ais] = ~no_sentence & ~matches(others, _OTHER_SENTENCE)
        reject("malformed sentence", chunk.filter(malformed))
        reject("wrong checksum", sentences.filter(~malformed[is_ais] & ~valid))
        yield sentences.append_column("body", body).append_column("time_us", pa.array(time_us)).filter(valid)


def _tagged_times(text: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The time in each tag block, and whether nothing is wrong with that block."""
    parts = pc.extract_regex(text, _TAGGED_TIME)
    valid = _checksums_match(parts) | ~matches(pc.struct_field(parts, "sum"), ".")
    return np.where(valid, _epoch_us(parts), NO_TIME), valid


def _gatehouse_times(lines: pa.Array) -> NDArray[np.int64]:
    """The time in each $PGHP line, which Gatehouse's software writes above a sentence."""
    parts = pc.extract_regex(lines, _GATEHOUSE)
    times = pc.strptime(pc.struct_field(parts, "time"), "%Y,%m,%d,%H,%M,%S", "us", error_is_null=True)
    time_us = times.cast(pa.int64()).fill_null(0).to_numpy() + 1000 * group_numbers(parts, "ms")[0]
    return np.where(mask(times.is_valid()) & _checksums_match(parts), time_us.astype(np.int64), NO_TIME)


def _checksums_match(parts: pa.Array) -> NDArray[np.bool_]:
    """Whether the bytes of each `body`, combined by exclusive or, give its `sum`."""
    bodies = pc.struct_field(parts, "body").fill_null("")
    ends = np.cumsum(pc.binary_length(bodies).to_numpy())
    characters = np.frombuffer(bodies.buffers()[2] or b"", np.uint8)
    running = np.append(np.uint8(0), np.bitwise_xor.accumulate(characters))
    sums = running[ends] ^ running[np.append(0, ends)[:-1]]
    return mask(pc.equal(_HEX.take(sums), pc.ascii_upper(pc.struct_field(parts, "sum"))))


def _epoch_us(parts: pa.Array) -> NDArray[np.int64]:
    return read_epochs(pc.struct_field(parts, "time")).cast(pa.int64()).fill_null(NO_TIME).to_numpy()
