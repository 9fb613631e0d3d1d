"""Streams the reports of a file, and keeps count of what it held."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wakewatch.errors import WakewatchError
from wakewatch.readers.delimited import Block, Header, read_blocks, read_header, refuse_other_headers
from wakewatch.readers.options import ReadOptions
from wakewatch.readers.reports import check_rows
from wakewatch.readers.unpack import open_text

EXAMPLE_CHARACTERS = 120


@dataclass
class Rejected:
    """The rows skipped for one reason, and the first of them."""

    reason: str
    line_number: int
    line: str
    rows: int = 0

    def __str__(self) -> str:
        return f"{self.rows:,} {self.reason}, first on line {self.line_number:,}: {self.line!r}"


@dataclass
class ReportFile:
    """One pass over a file. `header`, `usable` and `rejected` fill in as `batches` is consumed."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    on_progress: Callable[[int], None] | None = None
    header: Header = field(init=False)
    usable: int = field(init=False, default=0)
    rejected: dict[str, Rejected] = field(init=False, default_factory=dict)

    def batches(self) -> Generator[pa.Table, None, None]:
        """Tables of reports as `check_rows` gives them. `on_progress` is told the bytes read so far."""
        try:
            with self.path.open("rb") as file, open_text(file, self.options.encoding) as text:
                self.header = read_header(text)
                for block in read_blocks(text, self.header):
                    if reports := self._check(block):
                        yield reports
                    if self.on_progress and file.seekable():
                        self.on_progress(file.tell())
        except OSError as error:
            raise WakewatchError(f"Cannot read {self.path}: {error.strerror}.") from error
        except WakewatchError as error:
            raise WakewatchError(f"Cannot read {self.path}: {error}") from error
        if not self.usable:
            why = "".join(f"\n  {rejected}" for rejected in self.rejected.values())
            raise WakewatchError(
                f"{self.path} has no usable report{':' + why if why else ', only a header.'}"
            )

    def _check(self, block: Block) -> pa.Table:
        checked = check_rows(block.cells, self.header.layout, self.options.date_order)
        self._reject("malformed row", block, np.flatnonzero(~block.well_formed))
        parsed = np.flatnonzero(block.well_formed)
        for reason, mask in checked.rejected.items():
            self._reject(reason, block, parsed[mask])
        self.usable += len(checked.reports)
        return checked.reports

    def _reject(self, reason: str, block: Block, rows: NDArray[np.intp]) -> None:
        if len(rows):
            lines = block.lines.take(rows)
            refuse_other_headers(lines, self.header)
            first = Rejected(
                reason, int(block.line_numbers[rows[0]]), lines[0].as_py()[:-1][:EXAMPLE_CHARACTERS]
            )
            self.rejected.setdefault(reason, first).rows += len(rows)
