"""Streams the checked reports of one file, and counts the rows that were used and rejected.

This is the entry to the readers. unpack.py opens archives. The reader of the format (delimited.py, nmea.py
or parquet.py) gives a header and blocks: Arrow tables with a column for each field, and the `line_number`.
reports.py checks each block. Only one block is in memory at a time, so a file may have any size.
"""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import chardet
import pyarrow as pa

from wakewatch.errors import WakewatchError
from wakewatch.ingest.day_order import with_day_order
from wakewatch.ingest.delimited import read_delimited
from wakewatch.ingest.headers import Header, NotAisError
from wakewatch.ingest.lines import read_first_lines
from wakewatch.ingest.nmea import is_nmea, read_nmea
from wakewatch.ingest.options import ReadOptions
from wakewatch.ingest.parquet import read_parquet
from wakewatch.ingest.rejects import Rejected
from wakewatch.ingest.reports import check_rows
from wakewatch.ingest.scales import Scales
from wakewatch.ingest.unpack import DAMAGE_ERRORS, Member, Unpacker, must_be_ais, seekable

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030", "cp1252"]
_NAME_THE_ENCODING = "If it is CSV, name its encoding with --encoding (such as utf-16, gb18030 or cp1252)."


@dataclass
class ReportFile:
    """One pass over a file. The fields after `on_progress` fill in as `batches` is consumed."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    on_progress: Callable[[int], None] | None = None
    # By member of an archive or sheet of a workbook. Any other file has one, under an empty name.
    headers: dict[str, Header] = field(init=False, default_factory=dict)
    # The number of rows with a position, and of rows with only a vessel's identity.
    usable: int = field(init=False, default=0)
    identities: int = field(init=False, default=0)
    rejected: dict[str, Rejected] = field(init=False, default_factory=dict)
    notes: list[str] = field(init=False, default_factory=list)

    def batches(self) -> Generator[pa.Table, None, None]:
        """Tables of rows as `check_rows` gives them. `on_progress` is told the bytes read so far."""
        try:
            with self.path.open("rb") as file, closing(self._read_members(file)) as batches:
                for reports in filter(len, batches):
                    yield reports
                    if self.on_progress and file.seekable():
                        self.on_progress(file.tell())
        except DAMAGE_ERRORS as error:
            cause = getattr(error, "strerror", "") or f"it is damaged or cut short ({error}). Fetch it again"
            raise WakewatchError(f"Cannot read {self.path}: {cause}.") from error
        except WakewatchError as error:
            raise type(error)(f"Cannot read {self.path}: {error}") from error
        if not self.usable and not self.identities:
            why = "".join(f"\n  {rejected}" for rejected in self.rejected.values())
            nothing = ", only a header or messages of other kinds."
            raise WakewatchError(f"{self.path} has no usable report{':' + why if why else nothing}")

    def _read_members(self, file: io.BufferedReader) -> Generator[pa.Table, None, None]:
        unpacker, not_ais = Unpacker(file), []
        for member in unpacker.members():
            try:
                yield from self._read_member(member, unpacker)
            except WakewatchError as error:
                if not member.name:
                    raise
                if not isinstance(error, NotAisError) or (must_be_ais(member.name) and not member.is_sheet):
                    raise WakewatchError(f"{member.name}: {error}") from error
                not_ais.append(f"{member.name}: {error}")
                self.notes.append(f"Passed over {member.name}, which is not AIS")
        if not self.headers:
            raise NotAisError(not_ais[0] if not_ais else "the archive is empty.")

    def _read_member(self, member: Member, unpacker: Unpacker) -> Iterator[pa.Table]:
        head, columns, reject = member.head, self.options.columns, partial(self._reject, member.name)
        if head.startswith(b"PAR1"):
            with seekable(member.stream) as file:
                yield from self._check(member.name, *read_parquet(file, columns, unpacker.check_size))
            return
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            raise NotAisError("it is an old or password-protected Office file. Save it as .xlsx or CSV.")
        encoding = "utf-8" if member.is_sheet else self.options.encoding
        if not (encoding := encoding or chardet.detect(head, include_encodings=ENCODINGS)["encoding"]):
            raise NotAisError(f"it is not text, Parquet or a workbook. {_NAME_THE_ENCODING}")
        try:
            text = io.TextIOWrapper(member.stream, encoding)
            if is_nmea(first_lines := read_first_lines(text)):
                yield from self._check(member.name, *read_nmea(text, first_lines, reject))
            else:
                yield from self._check(member.name, *read_delimited(text, first_lines, columns, reject))
        except UnicodeError as error:
            raise WakewatchError(f"it is not {encoding} text. {_NAME_THE_ENCODING}") from error

    def _check(self, part: str, header: Header, blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        self.headers[part] = header
        scales = Scales(header, self.options.scales)
        zone = header.zone or self.options.time_zone
        if self.options.time_zone not in (None, zone):
            self.notes.append(f"--time-zone was not used where the file says {zone}")
        if scales.option_ignored:
            self.notes.append("--scale was not used where the file says its own units")
        self.notes = list(dict.fromkeys(self.notes))
        for block, order in with_day_order(blocks, self.options.date_order, header.layout.date_order):
            reports = check_rows(block, header, order, zone, scales, partial(self._reject, part))
            self.identities += reports["lon"].null_count
            self.usable += len(reports) - reports["lon"].null_count
            yield reports
        scales.check()

    def _reject(self, part: str, reason: str, rows: pa.Table) -> None:
        if len(rows):
            self.rejected.setdefault(reason, Rejected(reason)).add(part, rows)
