"""What every format is read into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wakewatch.ingest.headers import Header


@dataclass(frozen=True)
class Skipped:
    """Lines that could not be cut into cells."""

    reason: str
    line_numbers: NDArray[np.intp]
    lines: pa.Array


@dataclass(frozen=True)
class Block:
    """Rows with a column for each field, and the line that each came from, if the format has lines.

    Where a column `unplaced` is true, the row says who a vessel is and not where.
    """

    cells: pa.Table
    line_numbers: NDArray[np.intp]
    lines: pa.Array | None = None
    skipped: Sequence[Skipped] = ()

    def text(self, rows: NDArray[np.intp]) -> list[str]:
        if self.lines is not None:
            return self.lines.take(rows).to_pylist()
        columns = [column.cast(pa.string()).to_pylist() for column in self.cells.take(rows).columns]
        return [
            ", ".join(f"{name}={cell or ''}" for name, cell in zip(self.cells.column_names, row, strict=True))
            for row in zip(*columns, strict=True)
        ]


@dataclass(frozen=True)
class Table:
    """A file, a member of an archive or a sheet of a workbook."""

    header: Header
    blocks: Iterator[Block]
