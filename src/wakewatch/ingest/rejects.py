"""Counts the rows that a file could not use, and keeps the first of them for inspection."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

# Enough to see a pattern. A Danish day alone has a million rows from base stations.
KEPT_PER_REASON = 1_000
KEPT_CHARACTERS = 1_000
EXAMPLE_CHARACTERS = 120

# How a reader reports bad rows: the reason, and those rows of its block.
Reject = Callable[[str, pa.Table], None]


class RejectedRow(NamedTuple):
    part: str  # the archive's member or the workbook's sheet, if any
    line_number: int
    line: str


@dataclass
class Rejected:
    """The rows rejected for one reason."""

    reason: str
    rows: int = 0
    kept: list[RejectedRow] = field(default_factory=list)

    def add(self, part: str, rows: pa.Table) -> None:
        """Parquet has no lines, so its rows are shown as `field=value, ...`."""
        self.rows += len(rows)
        as_text = pa.schema(dict.fromkeys(rows.column_names, pa.string()))
        for row in rows[: KEPT_PER_REASON - len(self.kept)].cast(as_text).to_pylist():
            number = int(row.pop("line_number"))
            line = row.get("line") or ", ".join(f"{name}={cell or ''}" for name, cell in row.items())
            # PostgreSQL's text cannot hold a NUL.
            self.kept.append(RejectedRow(part, number, line[:KEPT_CHARACTERS].replace("\0", "\ufffd")))

    def __str__(self) -> str:
        first = self.kept[0]
        where = f"line {first.line_number:,}" + (f" of {first.part}" if first.part else "")
        return f"{self.rows:,} {self.reason}, first on {where}: {first.line[:EXAMPLE_CHARACTERS]!r}"
