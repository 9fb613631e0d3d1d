"""Loads an AIS file into the `ais` schema: all of it, or nothing."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, Engine

from wakewatch.errors import WakewatchError
from wakewatch.ingest.files import ReportFile
from wakewatch.ingest.identities import IdentityLog
from wakewatch.ingest.options import FIELDS, ReadOptions
from wakewatch.ingest.positions import PositionWriter
from wakewatch.ingest.rejects import Rejected
from wakewatch.ingest.reports import EARLIEST
from wakewatch.ingest.ship_types import LARGEST_TYPE_CODE
from wakewatch.models.ais.ships import ShipClass, class_of
from wakewatch.store.copy import copy_in
from wakewatch.store.full_disk import says_no_space, temporary_disk_error
from wakewatch.store.session import run

UNKNOWN_TYPES = np.flatnonzero(class_of(np.arange(LARGEST_TYPE_CODE + 1)) == ShipClass.UNKNOWN).tolist()


@dataclass(frozen=True)
class IngestCounts:
    """What became of a file's rows."""

    stored: int
    repeated: int
    rejections: tuple[Rejected, ...]
    absent_fields: tuple[str, ...]
    # Rows that say who a vessel is, and not where.
    identities: int = 0
    notes: tuple[str, ...] = ()

    @property
    def rejected(self) -> int:
        return sum(rejection.rows for rejection in self.rejections)


def ingest_file(
    engine: Engine,
    path: Path,
    options: ReadOptions | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IngestCounts:
    """Store the file's reports in one transaction. `on_progress` is told the bytes read so far."""
    try:
        return _store(engine, ReportFile(path, options or ReadOptions(), on_progress))
    except (OSError, WakewatchError) as error:
        # The readers write only temporary files, but would blame the file that they read.
        if says_no_space(error):
            raise temporary_disk_error() from None
        raise


def _store(engine: Engine, file: ReportFile) -> IngestCounts:
    with engine.begin() as connection, TemporaryFile() as spill, closing(_read_ahead(file)) as batches:
        run(connection, "ingest.begin")
        positions, identities = PositionWriter(connection), IdentityLog(spill)
        for reports in batches:
            if reports["lon"].null_count < len(reports):
                positions.add(
                    reports.filter(reports["lon"].is_valid()) if reports["lon"].null_count else reports
                )
            identities.add(reports)
        identity_hours = _store_identities(connection, identities)
        positions.finish()
        if file.identities:
            identity_hours |= _retyped_hours(connection, positions.changed_hours)
        hours = sorted(positions.changed_hours | identity_hours)
        run(connection, "ingest.mark_hours", hours=hours)
        _store_rejects(connection, file)
    return IngestCounts(
        stored=positions.stored,
        repeated=file.usable - positions.stored,
        rejections=tuple(file.rejected.values()),
        absent_fields=_absent_fields(file),
        identities=file.identities,
        notes=tuple(file.notes),
    )


def _absent_fields(file: ReportFile) -> tuple[str, ...]:
    absent: set[str] = set()
    for header in file.headers.values():
        if not header.types_only:
            # The registry's type stands in for the broadcast one.
            stood_in = {"ship_type"} if "registry_type" in header.columns else set()
            absent |= header.layout.headers.keys() - header.columns.keys() - stood_in - {"date"}
    return tuple(field for field in FIELDS if field in absent)


def _read_ahead(file: ReportFile) -> Generator[pa.Table, None, None]:
    """Parses the next batch while the server stores this one."""
    with closing(file.batches()) as batches, ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (reports := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield reports


def _store_identities(connection: Connection, identities: IdentityLog) -> set[datetime]:
    """Returns the hours that changed."""
    for rows in identities.run_ends():
        copy_in(connection, "pg_temp.staged_identities", rows)
    return set(run(connection, "ingest.merge_identities", unknown=UNKNOWN_TYPES, undated=EARLIEST).scalars())


def _retyped_hours(connection: Connection, marked: set[datetime]) -> set[datetime]:
    """The hours, besides those `marked` already, with a report whose vessel may now have another type."""
    return set(
        run(connection, "ingest.retyped_hours", unknown=UNKNOWN_TYPES, marked=sorted(marked)).scalars()
    )


def _store_rejects(connection: Connection, file: ReportFile) -> None:
    """In place of those from an earlier load of the same path."""
    name = str(file.path.resolve()).encode(errors="replace").decode()
    run(connection, "ingest.forget_rejects", file=name)
    rows = [
        {
            "file": f"{name}/{row.part}" if row.part else name,
            "line": row.line_number,
            "reason": reason,
            "text": row.line,
        }
        for reason, rejected in file.rejected.items()
        for row in rejected.kept
    ]
    copy_in(connection, "ais.rejects", pa.Table.from_pylist(rows))
