"""Cuts delimited text into blocks of cells. One line is one row, so a stray quote spoils only its own."""

import csv
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wakewatch.errors import WakewatchError
from wakewatch.ingest.blocks import Block, Skipped, Table
from wakewatch.ingest.cells import EMPTY_CELLS, matches
from wakewatch.ingest.headers import Header, NotAisError, confirm, given_header, match_header, no_header
from wakewatch.ingest.lines import MAX_HEADER_LINE, MAX_LINE_BYTES, read_lines, too_long
from wakewatch.ingest.options import Columns

DELIMITERS = ",;\t|"


def read_delimited(text: TextIO, opening: Sequence[str], given: Columns) -> Table:
    """The table under the first line of `opening` that is a header. The rest of it is in `text`."""
    if not opening:
        raise NotAisError("it is empty.")
    closest = match_header([], given)
    for number, line in enumerate(opening, 1):
        if len(line.encode()) > MAX_LINE_BYTES:
            raise NotAisError(too_long(number))
        for mark in DELIMITERS:
            header = match_header(_split(line, mark), given)
            if not header.missing:
                blocks = _blocks(read_lines(text, opening, number), confirm(header, given), mark, given)
                return Table(header, blocks)
            closest = min(closest, header, key=lambda each: len(each.missing))
    if not given.in_order:
        raise no_header(closest, f"in its first {MAX_HEADER_LINE} lines")
    header = given_header(given)
    widths = {mark: [len(_split(line, mark)) for line in opening] for mark in DELIMITERS}
    mark = max(DELIMITERS, key=lambda each: widths[each].count(len(header.names)))
    if len(header.names) not in widths[mark]:
        widest = max(max(each) for each in widths.values())
        raise WakewatchError(
            f"it has {widest} columns, and --columns lists {len(header.names)}. Write - for each one to skip."
        )
    return Table(header, _blocks(read_lines(text, opening, 0), header, mark, given))


def _blocks(
    chunks: Iterator[tuple[int, pa.Array]], header: Header, mark: str, given: Columns
) -> Iterator[Block]:
    cell = f'(?:(?:"(?:[^"]|"")*")?(?:[^"{mark}][^{mark}]*)?)'
    row = "^" + f"[{mark}]".join([cell] * len(header.names)) + "$"
    for first_number, lines in chunks:
        filled = np.flatnonzero(~matches(lines, rf'^[\s"{mark}]*$'))
        line_numbers, lines = first_number + filled, lines.take(filled)
        well_formed = matches(lines, row)
        mended = lines
        if not well_formed.all():
            mended = pc.replace_with_mask(lines, ~well_formed, _mend_quote(lines.filter(~well_formed), mark))
            well_formed = matches(mended, row)
        malformed = Skipped("malformed row", line_numbers[~well_formed], lines.filter(~well_formed))
        if len(malformed.lines):
            lines, mended = lines.filter(well_formed), mended.filter(well_formed)
        cells = _cells(mended, header, mark)
        unnumbered = lines.filter(
            pc.invert(pc.ascii_is_decimal(cells["mmsi"].combine_chunks())).fill_null(True)
        )
        _refuse_other_headers(pa.concat_arrays([malformed.lines, unnumbered]), header, mark, given)
        yield Block(cells, line_numbers[well_formed], lines, [malformed])


def _refuse_other_headers(lines: pa.Array, header: Header, mark: str, given: Columns) -> None:
    """Files joined end to end may differ in column order, which would swap latitude and longitude."""
    for line in pc.unique(
        lines.filter(matches(lines, "(?i)mmsi|lon|lng|经度") & ~matches(lines, r"\d{7}|\d:\d\d:"))
    ).to_pylist():
        other = match_header(_split(line, mark), given)
        same = (other.columns, other.zone, other.scales) == (header.columns, header.zone, header.scales)
        if not other.missing and not same:
            raise WakewatchError("it has a second header with other columns. Load its parts as two files.")


def _split(line: str, mark: str) -> list[str]:
    return next(csv.reader([line], delimiter=mark), [])


def _mend_quote(lines: pa.Array, mark: str) -> pa.Array:
    """NOAA's older files leave the quote before some names open. Such a quote ends with its cell.

    A spreadsheet that saves the file closes it at the end of the next line, and pads that with empty cells.
    """
    unclosed = rf'((?:^|[{mark}])"(?:[^"\n{mark}]|"")*)([\n{mark}])'
    unopened = rf'([^"])"[{mark}]*\n'
    mended = pc.if_else(
        matches(lines, unopened) & ~matches(lines, unclosed),
        pc.replace_substring(pc.replace_substring_regex(lines, unopened, "\\1\n"), '""', '"'),
        pc.replace_substring_regex(lines, unclosed, r'\1"\2'),
    )
    return pc.if_else(pc.count_substring(lines, '"').to_numpy() % 2 == 1, mended, lines)


def _cells(lines: pa.Array, header: Header, mark: str) -> pa.Table:
    if not len(lines):
        return pa.table({field: pa.array([], pa.string()) for field in header.columns})
    fields = {number: field for field, number in header.columns.items()}
    names = [fields.get(number, str(number)) for number in range(len(header.names))]
    joined = lines.buffers()[2].slice(0, pc.sum(pc.binary_length(lines)).as_py())
    return pyarrow.csv.read_csv(
        pa.BufferReader(joined),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=joined.size + 1),
        pyarrow.csv.ParseOptions(delimiter=mark),
        pyarrow.csv.ConvertOptions(
            include_columns=list(header.columns),
            column_types=dict.fromkeys(header.columns, pa.string()),
            null_values=EMPTY_CELLS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
