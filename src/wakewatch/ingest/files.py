"""Streams the reports of a file, and keeps count of what it held."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from wakewatch.errors import WakewatchError
from wakewatch.ingest.blocks import Table
from wakewatch.ingest.day_order import with_day_order
from wakewatch.ingest.formats import tables_in
from wakewatch.ingest.headers import Header, NotAisError
from wakewatch.ingest.options import ReadOptions
from wakewatch.ingest.rejects import Rejected
from wakewatch.ingest.reports import check_rows
from wakewatch.ingest.scales import Scales
from wakewatch.ingest.unpack import DAMAGE, Allowance, members, must_be_ais


@dataclass
class ReportFile:
    """One pass over a file. The fields after `on_progress` fill in as `batches` is consumed."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    on_progress: Callable[[int], None] | None = None
    # By member of an archive or sheet of a workbook. Any other file has one, under an empty name.
    headers: dict[str, Header] = field(init=False, default_factory=dict)
    # Rows with a position, and rows that only say who a vessel is.
    usable: int = field(init=False, default=0)
    identities: int = field(init=False, default=0)
    rejected: dict[str, Rejected] = field(init=False, default_factory=dict)
    notes: list[str] = field(init=False, default_factory=list)

    def batches(self) -> Generator[pa.Table, None, None]:
        """Tables of rows as `check_rows` gives them. `on_progress` is told the bytes read so far."""
        try:
            with self.path.open("rb") as file, closing(self._read(file)) as batches:
                for rows in batches:
                    if len(rows):
                        yield rows
                    if self.on_progress and file.seekable():
                        self.on_progress(file.tell())
        except DAMAGE as error:
            cause = (
                getattr(error, "strerror", None) or f"it is damaged or cut short ({error}). Fetch it again"
            )
            raise WakewatchError(f"Cannot read {self.path}: {cause}.") from error
        except WakewatchError as error:
            raise type(error)(f"Cannot read {self.path}: {error}") from error
        if not self.usable and not self.identities:
            why = "".join(f"\n  {rejected}" for rejected in self.rejected.values())
            nothing = ", only a header or messages of other kinds."
            raise WakewatchError(f"{self.path} has no usable report{':' + why if why else nothing}")

    def _read(self, file: io.BufferedReader) -> Generator[pa.Table, None, None]:
        allowance = Allowance(self.path.stat().st_size)
        passed_over = []
        for member in members(file, self.path, allowance):
            for sheet, open_table in tables_in(member, self.options, allowance):
                part = "/".join(filter(None, (member.name, sheet)))
                try:
                    with open_table() as table:
                        yield from self._check(part, table)
                except WakewatchError as error:
                    if not part:
                        raise
                    if not isinstance(error, NotAisError) or (not sheet and must_be_ais(part)):
                        raise WakewatchError(f"{part}: {error}") from error
                    passed_over.append(f"{part}: {error}")
                    self.notes.append(f"Passed over {part}, which is not AIS")
        if not self.headers:
            raise NotAisError(passed_over[0] if passed_over else "the archive is empty.")

    def _check(self, part: str, table: Table) -> Iterator[pa.Table]:
        header = self.headers[part] = table.header
        scales = Scales(header, self.options.scales)
        zone = header.zone or self.options.time_zone
        if self.options.time_zone not in (None, zone):
            self._note(f"--time-zone was not used where the file says {zone}")
        if scales.overruled:
            self._note("--scale was not used where the file says its own units")
        for block, order in with_day_order(table, self.options.date_order):
            for skipped in block.skipped:
                if kept := self._count(skipped.reason, len(skipped.lines)):
                    numbers, lines = skipped.line_numbers[:kept].tolist(), skipped.lines[:kept].to_pylist()
                    self.rejected[skipped.reason].keep(part, numbers, lines)
            checked = check_rows(block.cells, header, order, zone, scales)
            for reason, mask in checked.rejected.items():
                rows = np.flatnonzero(mask)
                if kept := self._count(reason, len(rows)):
                    self.rejected[reason].keep(
                        part, block.line_numbers[rows[:kept]].tolist(), block.text(rows[:kept])
                    )
            unplaced = checked.reports["lon"].null_count
            self.identities += unplaced
            self.usable += len(checked.reports) - unplaced
            yield checked.reports
        scales.refuse_doubts()

    def _count(self, reason: str, rows: int) -> int:
        """Returns how many of them there is room to keep."""
        if not rows:
            return 0
        rejected = self.rejected.setdefault(reason, Rejected(reason))
        rejected.rows += rows
        return min(rows, rejected.room)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
