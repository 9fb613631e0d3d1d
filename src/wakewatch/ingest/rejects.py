"""Counts the rows that a file could not use, and keeps the first of them for inspection."""

from collections.abc import Sequence
from dataclasses import dataclass, field

# Enough to see a pattern. A Danish day alone has a million rows from base stations.
KEPT_PER_REASON = 1_000
KEPT_CHARACTERS = 1_000
EXAMPLE_CHARACTERS = 120


@dataclass(frozen=True)
class RejectedRow:
    # The archive's member or the workbook's sheet. Empty for any other file.
    part: str
    line_number: int
    line: str


@dataclass
class Rejected:
    """The rows skipped for one reason."""

    reason: str
    rows: int = 0
    kept: list[RejectedRow] = field(default_factory=list)

    @property
    def room(self) -> int:
        return KEPT_PER_REASON - len(self.kept)

    def keep(self, part: str, line_numbers: Sequence[int], lines: Sequence[str]) -> None:
        for number, line in zip(line_numbers, lines, strict=True):
            # PostgreSQL's text cannot hold a NUL.
            text = line.removesuffix("\n")[:KEPT_CHARACTERS].replace("\0", "\N{REPLACEMENT CHARACTER}")
            self.kept.append(RejectedRow(part, number, text))

    def __str__(self) -> str:
        first = self.kept[0]
        where = f"line {first.line_number:,}" + (f" of {first.part}" if first.part else "")
        return f"{self.rows:,} {self.reason}, first on {where}: {first.line[:EXAMPLE_CHARACTERS]!r}"
