"""A program that writes each sheet of a workbook as CSV: `sheets.py WORKBOOK FOLDER`. It prints their names.

calamine holds a sheet as one dense rectangle, and aborts its process if that does not fit. One stray cell
far from the table is enough, so it runs apart, under a memory limit.
"""

import csv
import json
import sys
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

# Room for a full sheet of 20 columns, at some 80 bytes a cell.
MAX_MEMORY_BYTES = 1800 * 10**6
UNREADABLE = 3
ROWS_AT_ONCE = 10_000


def main(workbook: str, folder: str) -> None:
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        limit = MAX_MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(hard, MAX_MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        with Path(workbook).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for number, name in enumerate(book.sheet_names):
            with Path(folder, str(number)).open("w", encoding="utf-8", newline="") as out:
                sheet = book.get_sheet_by_name(name)
                if sheet.start is not None:
                    csv.writer(out).writerows(_as_text(sheet.iter_rows()))
                del sheet
    except CalamineError as error:
        print(error)
        sys.exit(UNREADABLE)
    print(json.dumps(book.sheet_names))


def _as_text(rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """Midnight comes back as a bare date, so in a column of times it is made a time again."""
    timed: set[int] = set()
    while some := list(islice(rows, ROWS_AT_ONCE)):
        timed |= {column for row in some for column, cell in enumerate(row) if type(cell) is datetime}
        for row in some:
            for column, cell in enumerate(row):
                if type(cell) is str:
                    row[column] = " ".join(cell.splitlines())
                elif type(cell) is float and cell.is_integer():
                    row[column] = int(cell)
                elif type(cell) is date and column in timed:
                    row[column] = datetime.combine(cell, time())
            yield row


if __name__ == "__main__":
    main(*sys.argv[1:])
