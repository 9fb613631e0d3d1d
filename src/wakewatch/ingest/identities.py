"""Reduces a file's reports to the first and last of each run in which a vessel's identity is unchanged.

A day of reports repeats each name and type thousands of times. The reports may come in any order.
"""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.ingest.reports import is_known_type

COLUMNS = ["mmsi", "ts", "ship_type", "registry_type", "name", "call_sign", "imo"]
# Only one bucket of vessels is in memory at a time. A prime, as many MMSIs end in zeros.
BUCKETS = 61


class IdentityLog:
    """A run's ends are known only when the whole file has been seen, so reports wait in `spill`."""

    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._offsets: list[list[int]] = [[] for _ in range(BUCKETS)]

    def add(self, reports: pa.Table) -> None:
        buckets = (reports["mmsi"].to_numpy() % BUCKETS).astype(np.uint8)
        rows = reports.select(COLUMNS).take(np.argsort(buckets, kind="stable"))
        sizes = np.bincount(buckets)
        for bucket in np.flatnonzero(sizes):
            self._offsets[bucket].append(self._spill.tell())
            with pa.ipc.new_stream(self._spill, rows.schema) as stream:
                stream.write_table(rows.slice(sizes[:bucket].sum(), sizes[bucket]))

    def run_ends(self) -> Iterator[pa.Table]:
        """Rows for `ais.identities`. Call it after the last `add`."""
        for offsets in filter(None, self._offsets):
            yield _run_ends(pa.concat_tables(map(self._read, offsets)))

    def _read(self, offset: int) -> pa.Table:
        self._spill.seek(offset)
        return pa.ipc.open_stream(self._spill).read_all()


def _run_ends(reports: pa.Table) -> pa.Table:
    """The first and last report of each vessel's unchanged runs.

    Every column has its own runs, which a null does not interrupt. Nor does an unknown type interrupt a
    known one. Of two values at the same instant, the greater counts. This uses NumPy because Arrow's
    group_by and sort alone took three times as long.
    """
    mmsi, ts = reports["mmsi"].to_numpy(), reports["ts"].to_numpy()
    order = np.lexsort((ts, mmsi))
    mmsi, ts = mmsi[order], ts[order]
    instants = np.flatnonzero(np.append(True, (mmsi[1:] != mmsi[:-1]) | (ts[1:] != ts[:-1])))
    mmsi = mmsi[instants]

    columns = {name: reports[name].combine_chunks() for name in COLUMNS[2:]}
    types, known = columns["ship_type"], is_known_type(columns["ship_type"])
    columns |= {"ship_type": pc.if_else(known, types, None), "unknown_type": pc.if_else(known, None, types)}
    keep = np.zeros(len(instants), np.bool_)
    ranked = {}
    for name, column in columns.items():
        values = pc.unique(column).drop_null().sort("descending")
        ranks = np.minimum.reduceat(
            pc.index_in(column, values).fill_null(len(values)).to_numpy()[order], instants
        )
        present = np.flatnonzero(ranks < len(values))
        if len(present):
            changes = (np.diff(mmsi[present]) != 0) | (np.diff(ranks[present]) != 0)
            keep[present[np.append(True, changes) | np.append(changes, True)]] = True
        ranked[name] = values, ranks

    ends = {
        name: values.take(pa.array(ranks[keep], mask=ranks[keep] == len(values)))
        for name, (values, ranks) in ranked.items()
    }
    ends["ship_type"] = pc.coalesce(ends["ship_type"], ends.pop("unknown_type"))
    return pa.table({"mmsi": mmsi[keep], "ts": reports["ts"].take(order[instants[keep]]), **ends})
