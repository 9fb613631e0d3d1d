"""Reads CSV: finds the header and the delimiter, and has Arrow split the lines into cells.

In Arrow's reader an unclosed quote swallows the lines after it, and NOAA's files have such quotes. So each
line is checked first, and a bad one is repaired or rejected alone.
"""

import csv
from collections.abc import Iterator, Sequence
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wakewatch.errors import WakewatchError
from wakewatch.ingest.cells import EMPTY_CELLS, mask, matches
from wakewatch.ingest.headers import Header, NotAisError, check_header, given_header, match_header
from wakewatch.ingest.lines import MAX_HEADER_LINE, MAX_LINE_BYTES, TOO_LONG, read_lines
from wakewatch.ingest.options import Columns
from wakewatch.ingest.rejects import Reject

DELIMITERS = ",;\t|"


def read_delimited(
    text: TextIO, first_lines: Sequence[str], given: Columns, reject: Reject
) -> tuple[Header, Iterator[pa.Table]]:
    """The table under the first header in `first_lines`. `text` has the rest of the file."""
    header, delimiter, line_number = _find_header(first_lines, given)
    chunks = read_lines(text, first_lines, skip=line_number)
    return header, (_block(chunk, header, delimiter, given, reject) for chunk in chunks)


def _find_header(first_lines: Sequence[str], given: Columns) -> tuple[Header, str, int]:
    """Also gives the delimiter and the header's line number, which is 0 if --columns stands in for it."""
    if not first_lines:
        raise NotAisError("it is empty.")
    closest = match_header([], given)
    for number, line in enumerate(first_lines, 1):
        if len(line.encode()) > MAX_LINE_BYTES:
            raise NotAisError(f"line {number} {TOO_LONG}")
        for delimiter in DELIMITERS:
            if not (header := match_header(_split(line, delimiter), given)).missing:
                return check_header(header, given), delimiter, number
            closest = min(closest, header, key=lambda each: len(each.missing))
    if not given.in_order:
        check_header(closest, given, where=f"in its first {MAX_HEADER_LINE} lines")
    header = given_header(given)
    widths = {delimiter: [len(_split(line, delimiter)) for line in first_lines] for delimiter in DELIMITERS}
    delimiter = max(DELIMITERS, key=lambda each: widths[each].count(len(header.names)))
    if len(header.names) not in widths[delimiter]:
        widest = max(max(each) for each in widths.values())
        raise WakewatchError(
            f"it has {widest} columns, and --columns lists {len(header.names)}. Write - for each one to skip."
        )
    return header, delimiter, 0


def _block(chunk: pa.Table, header: Header, delimiter: str, given: Columns, reject: Reject) -> pa.Table:
    cell = f'(?:(?:"(?:[^"]|"")*")?(?:[^"{delimiter}][^{delimiter}]*)?)'
    row = "^" + f"[{delimiter}]".join([cell] * len(header.names)) + "$"
    if (blank := matches(chunk["line"], rf'^[\s"{delimiter}]*$')).any():
        chunk = chunk.filter(~blank)
    lines = chunk["line"].combine_chunks()
    if not (well_formed := matches(lines, row)).all():
        lines = pc.replace_with_mask(
            lines, ~well_formed, _repair_quote(lines.filter(~well_formed), delimiter)
        )
        well_formed = matches(lines, row)
        reject("malformed row", chunk.filter(~well_formed))
        _refuse_other_headers(lines.filter(~well_formed), header, delimiter, given)
        chunk, lines = chunk.filter(well_formed), lines.filter(well_formed)
    cells = _cells(lines, header, delimiter)
    _refuse_other_headers(lines.filter(~mask(pc.ascii_is_decimal(cells["mmsi"]))), header, delimiter, given)
    return pa.table([*chunk.columns, *cells.columns], names=chunk.column_names + cells.column_names)


def _refuse_other_headers(lines: pa.Array, header: Header, delimiter: str, given: Columns) -> None:
    """Files joined end to end may differ in column order, which would swap latitude and longitude."""
    like_header = matches(lines, "(?i)mmsi|lon|lng|经度") & ~matches(lines, r"\d{7}|\d:\d\d:")
    for line in pc.unique(lines.filter(like_header)).to_pylist():
        other = match_header(_split(line, delimiter), given)
        same = (other.columns, other.zone, other.scales) == (header.columns, header.zone, header.scales)
        if not other.missing and not same:
            raise WakewatchError("it has a second header with other columns. Load its parts as two files.")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def _repair_quote(lines: pa.Array, delimiter: str) -> pa.Array:
    """NOAA's older files leave the quote before some names open. Such a quote ends with its cell.

    A spreadsheet that saves the file closes it at the end of the next line, and pads that with empty cells.
    """
    unclosed = rf'((?:^|[{delimiter}])"(?:[^"{delimiter}]|"")*)([{delimiter}]|$)'
    unopened = rf'([^"])"[{delimiter}]*$'
    repaired = pc.if_else(
        matches(lines, unopened) & ~matches(lines, unclosed),
        pc.replace_substring(pc.replace_substring_regex(lines, unopened, r"\1"), '""', '"'),
        pc.replace_substring_regex(lines, unclosed, r'\1"\2'),
    )
    return pc.if_else(pc.count_substring(lines, '"').to_numpy() % 2 == 1, repaired, lines)


def _cells(lines: pa.Array, header: Header, delimiter: str) -> pa.Table:
    if not len(lines):
        return pa.table({field: pa.array([], pa.string()) for field in header.columns})
    fields = {number: field for field, number in header.columns.items()}
    names = [fields.get(number, str(number)) for number in range(len(header.names))]
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
    return pyarrow.csv.read_csv(
        pa.BufferReader(joined),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=joined.size + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(
            include_columns=list(header.columns),
            column_types=dict.fromkeys(header.columns, pa.string()),
            null_values=EMPTY_CELLS,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
