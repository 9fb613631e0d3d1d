"""Finds the indexes that the source lacks, and BRIN indexes that do not spare it a large read."""

from collections.abc import Iterator
from datetime import datetime

from psycopg.sql import Identifier

from wakewatch.periods import ALL_TIME, FAR_AHEAD, HOUR, INSTANT, Period
from wakewatch.source.identity_copy import of_vessels
from wakewatch.source.mapping import SourceTable
from wakewatch.source.plans import explain, stored_columns
from wakewatch.source.read_only import SourceReader
from wakewatch.source.reader import Source
from wakewatch.sql import query

# A sound BRIN index reads some rows in vain: a range of pages at each end of an hour, and a few late rows.
HARMLESS_ROWS, HARMLESS_HOURS = 50_000, 5


def missing_indexes(source: Source) -> list[str]:
    positions, identities = source.positions, source.identities
    conditions = [(positions, "ts", positions.during(), positions.bounds(ALL_TIME), ">=")]
    if column := positions.columns.get("arrival"):
        conditions.append((positions, "arrival", f"{column.sql} >= (SELECT NULL::{column.type})", {}, ">="))
    if identities and identities is not positions and "ts" in identities.columns:
        conditions.append((identities, "ts", identities.during(), identities.bounds(ALL_TIME), ">="))
        conditions.append((identities, "mmsi", *of_vessels(identities, [1, 2]), "= ANY"))
    return [problem for each in conditions for problem in _unserved(source.reader, *each)]


def _unserved(
    reader: SourceReader, table: SourceTable, field: str, where: str, values: dict[str, object], operator: str
) -> Iterator[str]:
    stored = stored_columns(reader, table.relation, where, values, operator)
    name = table.columns[field].name
    if stored is None and field == "ts":
        yield (
            f"Column {name} of source.{table.setting} is computed, so every run may read the whole table. "
            "Give the time as it is stored: wakewatch converts zones and epochs itself."
        )
    # A vessel's rows are spread over all ranges of pages, and a hash knows no order.
    useless = "brin" if field == "mmsi" else "hash"
    for create in dict.fromkeys(c.create_index for c in stored or [] if set(c.index_methods) <= {useless}):
        yield f"No index serves {name} in source.{table.setting}, so every run reads it whole. Run: {create}"


def brin_problems(source: Source, frontier: datetime) -> list[str]:
    """Reads three hours through the index, and sees how many rows of other times came with them."""
    table = source.positions
    if not table.has_only_brin:
        return []
    hours = [Period(end - HOUR, end) for end in (frontier + INSTANT, frontier - 24 * HOUR)]
    harmless = max(HARMLESS_ROWS, HARMLESS_HOURS * max(map(source.count, hours)))
    name = table.columns["ts"].name
    # No report is dated so far ahead, so whatever is read for that hour is read for every hour.
    rows, index = _read_in_vain(source, Period(FAR_AHEAD, FAR_AHEAD + HOUR))
    if rows > harmless:
        return [
            f"The BRIN index on {name} has not summarised {rows:,} rows, so every query reads them. Run: "
            f"ALTER INDEX {index} SET (autosummarize = on); SELECT brin_summarize_new_values($${index}$$);"
        ]
    if (rows := max(_read_in_vain(source, hour)[0] for hour in hours)) > harmless:
        stored = stored_columns(source.reader, table.relation, table.during(), table.bounds(hours[0]), ">=")
        creates = dict.fromkeys(c.create_index for c in stored or [] if "btree" not in c.index_methods)
        return [
            f"The BRIN index on {name} cannot serve: the rows are not stored in time order, so {rows:,} "
            f"others are read with one hour's reports. A B-tree needs no order. Run: {' '.join(creates)}"
        ]
    return []


def _read_in_vain(source: Source, period: Period) -> tuple[int, str]:
    """How many rows of other times are read with the period's, and the index that gave most of them."""
    table = source.positions
    statement = query("source.count").format(reports=table.select(table.during()))
    plan = explain(source.reader, statement, table.bounds(period), table.avoided_scans, run=True)
    scans = [
        (round(node["Rows Removed by Index Recheck"] * node["Actual Loops"]), node["Schema"], index)
        for node in plan
        if node["Node Type"] == "Bitmap Heap Scan" and (index := node["Plans"][0].get("Index Name"))
    ]
    _, *names = max(scans, default=(0, "", ""))
    return sum(rows for rows, _, _ in scans), Identifier(*names).as_string()
