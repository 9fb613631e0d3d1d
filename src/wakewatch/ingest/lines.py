"""Splits text into blocks of numbered lines. It limits their length, so that no file can fill the memory."""

from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.errors import WakewatchError

# A report takes under 300 bytes. Anything far longer is not a table of them.
MAX_LINE_BYTES = 10_000
TOO_LONG = f"is longer than the limit of {MAX_LINE_BYTES:,} bytes."
# Room for titles and export details above the header.
MAX_HEADER_LINE = 50
# About 100,000 reports: enough to make the cost of each block's queries small.
BLOCK_CHARACTERS = 8 << 20


def read_first_lines(text: TextIO) -> list[str]:
    """The lines among which a header must be."""
    return [line for _ in range(MAX_HEADER_LINE) if (line := text.readline(MAX_LINE_BYTES + 1))]


def read_lines(text: TextIO, first_lines: Sequence[str], skip: int = 0) -> Iterator[pa.Table]:
    """Tables with the columns `line_number` and `line`. The first `skip` lines of the file are left out."""
    number, start = skip + 1, "".join(first_lines[skip:])
    while block := start + text.read(BLOCK_CHARACTERS) + text.readline(MAX_LINE_BYTES + 1):
        start = ""
        if not block.strip("\n"):
            number += len(block)
            continue
        lines = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
        if (too_long := np.flatnonzero(pc.binary_length(lines).to_numpy() > MAX_LINE_BYTES)).size:
            raise WakewatchError(f"line {number + too_long[0]:,} {TOO_LONG} Expected one report a line.")
        yield pa.table({"line_number": number + np.arange(len(lines)), "line": lines})
        number += len(lines)
