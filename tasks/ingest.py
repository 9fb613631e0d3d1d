"""Loads an AIS file into the `ais` schema: all of it, or nothing."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
from sqlalchemy import Engine

from wakewatch.db.copy import copy_in
from wakewatch.db.engine import driver
from wakewatch.models.ships import ShipClass, class_of
from wakewatch.readers.files import Rejected, ReportFile
from wakewatch.readers.identities import IdentityLog
from wakewatch.readers.options import ReadOptions
from wakewatch.readers.reports import LARGEST_TYPE_CODE
from wakewatch.sql import query
from wakewatch.tasks.positions import PositionWriter


@dataclass(frozen=True)
class IngestCounts:
    """What became of a file's rows."""

    stored: int
    repeated: int
    rejections: tuple[Rejected, ...]
    absent_fields: tuple[str, ...]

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
    file = ReportFile(path, options or ReadOptions(), on_progress)
    with engine.begin() as transaction, TemporaryFile() as spill, closing(_read_ahead(file)) as batches:
        connection = driver(transaction)
        connection.execute(query("ingest.begin"))
        positions, identities = PositionWriter(connection), IdentityLog(spill)
        for reports in batches:
            positions.add(reports)
            identities.add(reports)
        identity_hours = _store_identities(connection, identities)
        positions.finish()
        hours = sorted(positions.changed_hours | identity_hours)
        connection.execute(query("ingest.mark_hours"), {"hours": hours})
    present = {*file.header.columns}
    if "registry_type" in present:  # it stands in for the broadcast type
        present.add("ship_type")
    return IngestCounts(
        stored=positions.stored,
        repeated=file.usable - positions.stored,
        rejections=tuple(file.rejected.values()),
        absent_fields=tuple(field for field in file.header.layout.headers if field not in present),
    )


def _read_ahead(file: ReportFile) -> Generator[pa.Table, None, None]:
    """Parses the next batch while the server stores this one."""
    with closing(file.batches()) as batches, ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (reports := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield reports


def _store_identities(connection: psycopg.Connection[Any], identities: IdentityLog) -> set[datetime]:
    """Returns the hours that changed."""
    for rows in identities.run_ends():
        copy_in(connection, "pg_temp.staged_identities", rows)
    known = np.flatnonzero(class_of(np.arange(LARGEST_TYPE_CODE + 1)) != ShipClass.UNKNOWN).tolist()
    changed = connection.execute(query("ingest.merge_identities"), {"known": known}, prepare=False)
    return {hour for (hour,) in changed}
