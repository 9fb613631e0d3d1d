"""Reads NMEA logs. pyais decodes the payloads, once they are known to be whole."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from pyais.bit_vector import bit_vector
from pyais.messages import MSG_CLASS

from wakewatch.errors import WakewatchError
from wakewatch.ingest.blocks import Block, Skipped, Table
from wakewatch.ingest.fragments import Assembler
from wakewatch.ingest.headers import Header, match_header
from wakewatch.ingest.layouts import NMEA, UNITS
from wakewatch.ingest.lines import read_lines
from wakewatch.ingest.options import Columns
from wakewatch.ingest.sentences import NO_TIME, Sentences, read_sentences

# The least bits in each message that is used. Many transponders leave off the spare ones of 5 and 24.
_BITS = {1: 168, 2: 168, 3: 168, 5: 420, 18: 168, 19: 312, 24: 160, 27: 96}
_PART_B_BITS = 162
# By the first character of a payload.
_KINDS = {bytes([ord("0") + kind]): kind for kind in _BITS}
# Where the ship type begins. pyais turns the codes that it does not know into 0, so the bits are read.
_TYPE_AT = {5: 232, 19: 263, 24: 40}
_LONG_RANGE_NO_SPEED = 63
_SCHEMA = pa.schema(
    {"line": pa.int64(), "time": pa.timestamp("us", "UTC")}
    | dict.fromkeys(["mmsi", "longitude", "latitude", "sog", "cog", "heading"], pa.float64())
    | {"ship_type": pa.int16(), "name": pa.string(), "call_sign": pa.string(), "imo": pa.int64()}
)
_NOWHERE, _NOBODY = (None,) * 5, (None,) * 4
_INCOMPLETE = "incomplete or interleaved multipart message"


def is_nmea(opening: Sequence[str]) -> bool:
    """A table of decoded reports may quote their sentences, and is still a table."""
    return any(re.search(r"[!$]..VD[MO],\d,\d,", line) for line in opening) and bool(
        match_header(re.split(r"[,;\t|]", opening[0]), Columns()).missing
    )


def read_nmea(text: TextIO, opening: Sequence[str]) -> Table:
    fields = _SCHEMA.names[1:]
    header = Header(NMEA, fields, {name: n for n, name in enumerate(fields)}, UTC, dict.fromkeys(UNITS, 1.0))
    return Table(header, _blocks(read_lines(text, opening, 0)))


def _blocks(chunks: Iterator[tuple[int, pa.Array]]) -> Iterator[Block]:
    assembler, time_us, dated = Assembler(), NO_TIME, False
    for first_number, lines in chunks:
        sentences = read_sentences(lines, first_number, time_us)
        time_us = sentences.next_time_us
        dated |= bool(sentences.time_us.any())
        if sentences.bodies and not dated:
            raise WakewatchError(
                "its sentences have no times, and AIS messages carry no date of their own. Record the log "
                "with tag blocks (c:), an epoch beside each sentence, or $PGHP lines."
            )
        yield _decode_block(sentences, lines, first_number, assembler)
    left = _skipped(_INCOMPLETE, list(assembler.dropped(math.inf)))
    yield Block(_SCHEMA.empty_table(), np.zeros(0, np.intp), skipped=[left])


def _decode_block(sentences: Sentences, lines: pa.Array, first_number: int, assembler: Assembler) -> Block:
    decoded = []
    faults: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for row, body, time_us in zip(
        sentences.rows.tolist(), sentences.bodies, sentences.time_us.tolist(), strict=True
    ):
        fields = body.split(b",")
        payload = fields[-2]
        if fields[1] != b"1" or fields[2] != b"1":
            message = assembler.add(fields[-7:], time_us, first_number + row, lines[row].as_py())
            if message is None:
                continue
            payload, time_us = message.payload, message.time_us
        if kind := _KINDS.get(payload[:1]):
            if values := _decode(kind, payload, int(fields[-1])):
                decoded.append((row, time_us or None, *values))
            else:
                faults["truncated or damaged message"].append((first_number + row, lines[row].as_py()))
    faults[_INCOMPLETE] += assembler.dropped(first_number + len(lines))

    cells = pa.table(list(zip(*decoded, strict=True)), schema=_SCHEMA) if decoded else _SCHEMA.empty_table()
    rows = cells["line"].to_numpy()
    return Block(
        cells.append_column("unplaced", cells["longitude"].is_null()),
        first_number + rows,
        lines.take(rows),
        [*sentences.skipped, *(_skipped(reason, found) for reason, found in faults.items())],
    )


def _decode(kind: int, payload: bytes, fill_bits: int) -> tuple[Any, ...] | None:
    """The values of `_SCHEMA` from the MMSI on, or None if the message is not whole."""
    length = 6 * len(payload) - fill_bits
    if length < _BITS[kind]:
        return None
    bits = bit_vector(payload, fill_bits)
    part = bits.get(38, 2) if kind == 24 else 0
    if part > 1 or (part == 1 and length < _PART_B_BITS):
        return None
    said: Any = MSG_CLASS[kind].from_vector(bits)
    if kind == 27:
        speed = None if said.speed == _LONG_RANGE_NO_SPEED else said.speed
        return said.mmsi, said.lon, said.lat, speed, said.course, None, *_NOBODY
    if kind not in _TYPE_AT:
        return said.mmsi, said.lon, said.lat, said.speed, said.course, said.heading, *_NOBODY
    ship_type = bits.get(_TYPE_AT[kind], 8)
    if kind == 19:
        motion = said.lon, said.lat, said.speed, said.course, said.heading
        return said.mmsi, *motion, ship_type, _text(said.shipname), None, None
    if kind == 5:
        return said.mmsi, *_NOWHERE, ship_type, _text(said.shipname), _text(said.callsign), said.imo
    if part == 0:
        return said.mmsi, *_NOWHERE, None, _text(said.shipname), None, None
    return said.mmsi, *_NOWHERE, ship_type, None, _text(said.callsign), None


def _text(padded: str) -> str:
    return padded.partition("@")[0]


def _skipped(reason: str, found: list[tuple[int, str]]) -> Skipped:
    found.sort()
    numbers = np.array([number for number, _ in found], np.intp)
    return Skipped(reason, numbers, pa.array([line for _, line in found], pa.string()))
