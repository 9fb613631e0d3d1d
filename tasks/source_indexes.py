"""Finds the indexes that the source lacks, by asking the planner which columns our conditions reach."""

import re
from collections.abc import Iterator
from typing import Any

from wakewatch.db.source_reader import SourceReader
from wakewatch.sql import query
from wakewatch.tasks.identity_copy import of_vessels
from wakewatch.tasks.periods import ALL_TIME
from wakewatch.tasks.source import Source
from wakewatch.tasks.source_table import SourceTable

COLUMN = r'\(\(?(?:\w+|"[^"]+")\.(\w+|"[^"]+")(?:\)::text)? '


def missing_indexes(source: Source) -> list[str]:
    positions, identities = source.positions, source.identities
    conditions = [(positions, "ts", positions.during(), positions.bounds(ALL_TIME), ">=")]
    if column := positions.columns.get("arrival"):
        conditions.append((positions, "arrival", f"{column.sql} IS NULL", {}, "IS NULL"))
    if identities and identities is not positions and "ts" in identities.columns:
        conditions.append((identities, "ts", identities.during(), identities.bounds(ALL_TIME), ">="))
        conditions.append((identities, "mmsi", *of_vessels(identities, [1, 2]), "= ANY"))
    return [problem for each in conditions for problem in _unserved(source.reader, *each)]


def _unserved(
    reader: SourceReader, table: SourceTable, field: str, where: str, values: dict[str, object], operator: str
) -> Iterator[str]:
    statement = f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT FROM {table.relation} AS source WHERE {where}"
    indexes = "indexscan", "indexonlyscan", "bitmapscan"
    scans = list(_scans(next(reader.execute(statement, values, without=indexes))[0][0]["Plan"]))
    reached = [
        (scan["Schema"], scan["Relation Name"], found[1].strip('"'))
        for scan in scans
        if (found := re.search(COLUMN + operator, scan.get("Filter", "")))
    ]
    name = table.columns[field].name
    if scans and not reached and field == "ts":
        yield (
            f"Column {name} of source.{table.setting} is computed, so every run may read the whole table. "
            "Give the time as it is stored: wakewatch converts zones and epochs itself."
        )
    lacking = [row for each in reached for row in reader.execute(query("check.index_for"), each)]
    for (create,) in dict.fromkeys(lacking):
        yield f"No index serves {name} in source.{table.setting}, so every run reads it whole. Run: {create}"


def _scans(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if node["Node Type"] == "Seq Scan":
        yield node
    for child in node.get("Plans", []):
        yield from _scans(child)
