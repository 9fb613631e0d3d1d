"""Cuts delimited text into blocks of cells. One line is one row, so a stray quote spoils only its own."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from wakewatch.errors import WakewatchError
from wakewatch.readers.layouts import LAYOUTS, REQUIRED, Layout

# A report takes under 300 bytes. Anything far longer is not a table of them.
MAX_LINE_BYTES = 10_000
# Room for titles and export details above the header.
MAX_HEADER_LINE = 50
# About 100,000 reports: enough to make the cost of each block's queries small.
BLOCK_CHARACTERS = 8 << 20
DELIMITERS = ",;\t|"
# What spreadsheets, databases and pandas write for "no value".
EMPTY_CELLS = ["", "NULL", "null", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", r"\N"]


@dataclass(frozen=True)
class Header:
    layout: Layout
    delimiter: str
    names: list[str]
    columns: dict[str, int]
    line_number: int


@dataclass(frozen=True)
class Block:
    """The lines that are not blank, and a row of text cells, by field, for each well-formed one."""

    lines: pa.Array
    line_numbers: NDArray[np.intp]
    well_formed: NDArray[np.bool_]
    cells: pa.Table


def read_header(text: TextIO) -> Header:
    """Reads up to and including the first line that names the required fields of a layout."""
    missing = list(REQUIRED)
    for number in range(1, MAX_HEADER_LINE + 1):
        line = text.readline(MAX_LINE_BYTES + 1)
        if number == 1 and not line:
            raise WakewatchError("it is empty.")
        if len(line.encode()) > MAX_LINE_BYTES:
            raise _too_long(number)
        for delimiter, layout in product(DELIMITERS, LAYOUTS):
            names = next(csv.reader([line.lstrip("\ufeff")], delimiter=delimiter), [])
            columns = layout.locate(names)
            missing = min(missing, [field for field in REQUIRED if field not in columns], key=len)
            if not missing:
                return Header(layout, delimiter, names, columns, number)
    raise WakewatchError(
        f"no header in its first {MAX_HEADER_LINE} lines has a column for {', '.join(missing)}. "
        "Expected CSV with NOAA's headers, such as MMSI, BaseDateTime, LAT and LON."
    )


def read_blocks(text: TextIO, header: Header) -> Iterator[Block]:
    """The rest of the text, after its header."""
    mark = header.delimiter
    cell = f'(?:(?:"(?:[^"]|"")*")?(?:[^"{mark}][^{mark}]*)?)'
    row = "^" + f"[{mark}]".join([cell] * len(header.names)) + "$"
    first_number = header.line_number + 1
    while block := text.read(BLOCK_CHARACTERS) + text.readline(MAX_LINE_BYTES + 1):
        lines = _split_lines(block.encode(), first_number)
        filled = np.flatnonzero(~_matches(lines, rf'^[\s"{mark}]*$'))
        line_numbers = first_number + filled
        first_number += len(lines)
        lines = lines.take(filled)
        well_formed = _matches(lines, row)
        mended = lines
        if not well_formed.all():
            mended = pc.replace_with_mask(lines, ~well_formed, _mend_quote(lines.filter(~well_formed), mark))
            well_formed = _matches(mended, row)
        yield Block(lines, line_numbers, well_formed, _cells(mended.filter(well_formed), header))


def refuse_other_headers(lines: pa.Array, header: Header) -> None:
    """Files joined end to end may differ in column order, which would swap latitude and longitude."""
    for line in pc.unique(lines.filter(_matches(lines, "(?i)mmsi"))).to_pylist():
        columns = header.layout.locate(next(csv.reader([line], delimiter=header.delimiter)))
        if columns != header.columns and all(field in columns for field in REQUIRED):
            raise WakewatchError("it has a second header with other columns. Load its parts as two files.")


def _split_lines(block: bytes, first_number: int) -> pa.Array:
    if not block.endswith(b"\n"):
        block += b"\n"
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.append(0, ends).astype(np.int32)
    too_long = np.diff(offsets) > MAX_LINE_BYTES
    if too_long.any():
        raise _too_long(first_number + int(too_long.argmax()))
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block))


def _mend_quote(lines: pa.Array, mark: str) -> pa.Array:
    """NOAA's older files leave the quote before some names open. Such a quote ends with its cell.

    A spreadsheet that saves the file closes it at the end of the next line, and pads that with empty cells.
    """
    unclosed = rf'((?:^|[{mark}])"(?:[^"\n{mark}]|"")*)([\n{mark}])'
    unopened = rf'([^"])"[{mark}]*\n'
    mended = pc.if_else(
        _matches(lines, unopened) & ~_matches(lines, unclosed),
        pc.replace_substring(pc.replace_substring_regex(lines, unopened, "\\1\n"), '""', '"'),
        pc.replace_substring_regex(lines, unclosed, r'\1"\2'),
    )
    return pc.if_else(pc.count_substring(lines, '"').to_numpy() % 2 == 1, mended, lines)


def _cells(lines: pa.Array, header: Header) -> pa.Table:
    if not len(lines):
        return pa.table({field: pa.array([], pa.string()) for field in header.columns})
    fields = {number: field for field, number in header.columns.items()}
    names = [fields.get(number, str(number)) for number in range(len(header.names))]
    joined = lines.buffers()[2].slice(0, pc.sum(pc.binary_length(lines)).as_py())
    return pyarrow.csv.read_csv(
        pa.BufferReader(joined),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=joined.size + 1),
        pyarrow.csv.ParseOptions(delimiter=header.delimiter),
        pyarrow.csv.ConvertOptions(
            include_columns=list(header.columns),
            column_types=dict.fromkeys(header.columns, pa.string()),
            null_values=EMPTY_CELLS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _matches(lines: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)


def _too_long(line_number: int) -> WakewatchError:
    return WakewatchError(
        f"line {line_number:,} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
        "Expected CSV with one report a line."
    )
