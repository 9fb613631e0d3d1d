"""Reads an NMEA log into rows of positions and identities. pyais decodes the messages.

Multipart messages are joined here. pyais mixes up two interleaved messages that have one sequence number,
which names the wrong ship, and it does not count what it drops.
"""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
from pyais.bit_vector import bit_vector
from pyais.messages import MSG_CLASS

from wakewatch.errors import WakewatchError
from wakewatch.ingest.headers import Header, match_header
from wakewatch.ingest.layouts import NMEA, UNITS
from wakewatch.ingest.lines import read_lines
from wakewatch.ingest.options import Columns
from wakewatch.ingest.rejects import Reject
from wakewatch.ingest.sentences import find_sentences

# The parts of a message are sent together. A merged log may put other receivers' lines between them.
MAX_LINES_APART, MAX_TIME_APART_US = 50, 10 * 10**6
_INCOMPLETE = "incomplete or interleaved multipart message"
# The least bits in each message that is used, since pyais decodes a shorter one to wrong values.
# Many transponders leave off the spare bits of 5 and 24.
_MIN_BITS = {1: 168, 2: 168, 3: 168, 5: 420, 18: 168, 19: 312, 24: 160, 27: 96}
_PART_B_BITS = 162
# Where the ship type begins. pyais turns the codes that it does not know into 0, so the bits are read.
_SHIP_TYPE_BIT = {5: 232, 19: 263, 24: 40}
_LONG_RANGE_NO_SPEED = 63
_SCHEMA = pa.schema(
    {"line_number": pa.int64(), "line": pa.string(), "time": pa.timestamp("us", "UTC")}
    | dict.fromkeys(["mmsi", "longitude", "latitude", "sog", "cog", "heading"], pa.float64())
    | {"ship_type": pa.int16(), "name": pa.string(), "call_sign": pa.string(), "imo": pa.int64()}
)


class _Part(NamedTuple):
    line_number: int
    line: str
    time_us: int
    number: int
    payload: str


def is_nmea(first_lines: Sequence[str]) -> bool:
    """A table of decoded reports may quote their sentences, and is still a table."""
    has_sentence = any(re.search(r"[!$]..VD[MO],\d,\d,", line) for line in first_lines)
    return has_sentence and bool(match_header(re.split(r"[,;\t|]", first_lines[0]), Columns()).missing)


def read_nmea(text: TextIO, first_lines: Sequence[str], reject: Reject) -> tuple[Header, Iterator[pa.Table]]:
    fields = _SCHEMA.names[2:]
    header = Header(NMEA, fields, {name: n for n, name in enumerate(fields)}, UTC, dict.fromkeys(UNITS, 1.0))
    return header, _blocks(find_sentences(read_lines(text, first_lines), reject), reject)


def _blocks(chunks: Iterator[pa.Table], reject: Reject) -> Iterator[pa.Table]:
    assembler, has_times = _Assembler(), False
    for sentences in filter(len, chunks):
        if not (has_times := has_times or sentences["time_us"].to_numpy().any()):
            raise WakewatchError(
                "its sentences have no times, and AIS messages carry no date of their own. Record the log "
                "with tag blocks (c:), an epoch beside each sentence, or $PGHP lines."
            )
        rows, truncated = [], []
        columns = (column.to_numpy().tolist() for column in sentences.columns)
        for line_number, line, body, time_us in zip(*columns, strict=True):
            talker, count, number, sequence, channel, payload, fill_bits = body.split(",")[-7:]
            if count != "1" or number != "1":
                key = talker, count, sequence, channel, *re.findall(r"[\\,]g:\d+-\d+-(\d+)", line)
                parts = assembler.add(
                    key, _Part(line_number, line, time_us, int(number), payload), int(count)
                )
                payload = "".join(part.payload for part in parts)
                time_us = next((part.time_us for part in parts if part.time_us), None)
            if payload and (kind := ord(payload[0]) - ord("0")) in _MIN_BITS:
                if values := _decode(kind, payload.encode(), int(fill_bits)):
                    rows.append((line_number, line, time_us or None, *values))
                else:
                    truncated.append((line_number, line))
        reject("truncated or damaged message", _table(truncated, columns=2))
        reject(_INCOMPLETE, _table(assembler.take_incomplete(line_number), columns=2))
        yield _table(rows, columns=len(_SCHEMA))
    reject(_INCOMPLETE, _table(assembler.take_incomplete(math.inf), columns=2))


class _Assembler:
    """Holds the parts of messages, by what identifies their message, until the last part comes."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, ...], list[_Part]] = {}
        self._incomplete: list[_Part] = []

    def add(self, key: tuple[str, ...], new: _Part, count: int) -> list[_Part]:
        """All the parts of the message that this one completes, or none."""
        first, *_ = parts = [*self._open.pop(key, []), new]
        apart_us = abs(new.time_us - first.time_us) if new.time_us and first.time_us else 0
        if new.line_number - first.line_number > MAX_LINES_APART or apart_us > MAX_TIME_APART_US:
            self._incomplete += parts[:-1]
            parts = [new]
        numbers = [part.number for part in parts]
        if numbers == list(range(1, count + 1)):
            return parts
        if numbers.count(1) > numbers.count(count):  # more messages have begun than ended
            self._open[key] = parts
        else:
            self._incomplete += parts
        return []

    def take_incomplete(self, line_number: float) -> list[_Part]:
        """The parts that can give no message, now that the log has been read up to `line_number`."""
        for key, parts in list(self._open.items()):
            if line_number - parts[0].line_number > MAX_LINES_APART:
                self._incomplete += self._open.pop(key)
        incomplete, self._incomplete = self._incomplete, []
        return sorted(incomplete)


def _decode(kind: int, payload: bytes, fill_bits: int) -> tuple[Any, ...] | None:
    """The values of `_SCHEMA` from the MMSI on, or None if the message is too short."""
    bits, length = bit_vector(payload, fill_bits), 6 * len(payload) - fill_bits
    part = bits.get(38, 2) if kind == 24 else 0
    if part > 1 or length < (_PART_B_BITS if part else _MIN_BITS[kind]):
        return None
    message: Any = MSG_CLASS[kind].from_vector(bits)
    position: tuple[Any, ...] = (None,) * 5
    if kind not in (5, 24):
        speed = None if kind == 27 and message.speed == _LONG_RANGE_NO_SPEED else message.speed
        position = message.lon, message.lat, speed, message.course, getattr(message, "heading", None)
    if kind not in _SHIP_TYPE_BIT:
        return message.mmsi, *position, None, None, None, None
    ship_type = bits.get(_SHIP_TYPE_BIT[kind], 8) if kind != 24 or part else None
    name, call_sign = (getattr(message, field, "").partition("@")[0] for field in ("shipname", "callsign"))
    return message.mmsi, *position, ship_type, name, call_sign, getattr(message, "imo", None)


def _table(rows: Sequence[Sequence[Any]], columns: int) -> pa.Table:
    """A table with the first columns of `_SCHEMA`."""
    schema = pa.schema(list(_SCHEMA)[:columns])
    return pa.table(list(zip(*rows, strict=True))[:columns], schema=schema) if rows else schema.empty_table()
