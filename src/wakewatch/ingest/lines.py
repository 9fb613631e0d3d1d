"""Cuts text into numbered lines, many at a time."""

from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa

from wakewatch.errors import WakewatchError

# A report takes under 300 bytes. Anything far longer is not a table of them.
MAX_LINE_BYTES = 10_000
# Room for titles and export details above the header.
MAX_HEADER_LINE = 50
# About 100,000 reports: enough to make the cost of each block's queries small.
BLOCK_CHARACTERS = 8 << 20


def read_opening(text: TextIO) -> list[str]:
    """The lines among which a header must be. They end early with one that is too long."""
    opening: list[str] = []
    while len(opening) < MAX_HEADER_LINE and (line := text.readline(MAX_LINE_BYTES + 1)):
        opening.append(line if opening else line.lstrip("\ufeff"))
        if len(line.encode()) > MAX_LINE_BYTES:
            break
    return opening


def read_lines(text: TextIO, opening: Sequence[str], skip: int) -> Iterator[tuple[int, pa.Array]]:
    """Blocks of lines, each with the number of its first. All but `skip` lines of `opening` come first."""
    number, start = skip + 1, "".join(opening[skip:])
    while block := start + text.read(BLOCK_CHARACTERS) + text.readline(MAX_LINE_BYTES + 1):
        if block.strip("\n"):
            lines = _split(block.encode(), number)
            yield number, lines
            number += len(lines)
        else:
            number += len(block)
        start = ""


def too_long(line_number: int) -> str:
    return (
        f"line {line_number:,} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
        "Expected CSV or NMEA with one report a line."
    )


def _split(block: bytes, first_number: int) -> pa.Array:
    if not block.endswith(b"\n"):
        block += b"\n"
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.append(0, ends).astype(np.int32)
    over = np.diff(offsets) > MAX_LINE_BYTES
    if over.any():
        raise WakewatchError(too_long(first_number + int(over.argmax())))
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block))
