"""Converts each sheet of a workbook to CSV with calamine, in a separate process with a memory limit.

calamine holds a sheet as one dense rectangle, and aborts its process if that does not fit in memory. One
stray cell far from the table is enough for that.
"""

import csv
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from wakewatch.errors import WakewatchError

# Room for a full sheet of 20 columns, at about 80 bytes a cell.
MAX_MEMORY_BYTES = 1800 * 10**6


def sheets_as_csv(workbook: IO[bytes]) -> Iterator[tuple[str, io.BufferedReader]]:
    """The name of each sheet, and its cells as CSV in UTF-8."""
    with TemporaryDirectory() as folder:
        done = subprocess.run([sys.executable, "-P", __file__, folder], stdin=workbook, capture_output=True)
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            too_large = (
                f"it is damaged, or needs over the limit of {MAX_MEMORY_BYTES // 10**6:,} MB of memory"
            )
            cause = last_line if done.returncode == 1 and "MemoryError" not in last_line else too_large
            raise WakewatchError(
                f"the workbook cannot be read ({cause.removeprefix('python_calamine.')}). "
                "Delete any stray cells far from the table, or save it as CSV."
            )
        for number, name in enumerate(json.loads(done.stdout)):
            with Path(folder, str(number)).open("rb") as file:
                yield name, file


def _convert(folder: str) -> None:
    """Reads the workbook in standard input, writes the files 0, 1, ..., and prints the sheets' names."""
    from python_calamine import CalamineWorkbook

    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        limit = MAX_MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(hard, MAX_MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdin.buffer.seek(0)
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    for number, name in enumerate(book.sheet_names):
        with Path(folder, str(number)).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(_rows(book.get_sheet_by_name(name)))
    print(json.dumps(book.sheet_names))


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Midnight comes back as a bare date, so in a column of times it is made a time again."""
    if sheet.start is None:
        return
    time_columns = {n for row in sheet.iter_rows() for n, cell in enumerate(row) if type(cell) is datetime}
    for row in sheet.iter_rows():
        for column, cell in enumerate(row):
            if type(cell) is str:
                row[column] = " ".join(cell.splitlines())
            elif type(cell) is float and cell.is_integer():
                row[column] = int(cell)
            elif type(cell) is date and column in time_columns:
                row[column] = datetime.combine(cell, time())
        yield row


if __name__ == "__main__":
    _convert(sys.argv[1])
