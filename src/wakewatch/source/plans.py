"""Asks the source's planner which tables and indexes lie under a condition, through any view or SELECT."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wakewatch.source.read_only import SourceReader
from wakewatch.sql import query

COLUMN = r'\(\(?(?:\w+|"[^"]+")\.(\w+|"[^"]+")(?:\)::text)? '
SORTED_INDEX_SCANS = "indexscan", "indexonlyscan"

PlanNode = dict[str, Any]  # as EXPLAIN (FORMAT JSON) gives it


@dataclass(frozen=True)
class StoredColumn:
    index_methods: list[str]  # of the indexes that can search by it, such as btree and brin
    create_index: str  # the statement


def explain(
    reader: SourceReader, statement: str, values: dict[str, object], without: Sequence[str], run: bool = False
) -> list[PlanNode]:
    """Every node of the plan, from the top."""
    options = f"VERBOSE, FORMAT JSON, ANALYZE {run}, TIMING false"
    (plans,) = next(reader.execute(f"EXPLAIN ({options}) {statement}", values, without=without))
    return list(_nodes(plans[0]["Plan"]))


def stored_columns(
    reader: SourceReader, relation: str, where: str, values: dict[str, object], operator: str
) -> list[StoredColumn] | None:
    """Those that the condition compares with this operator, one a table. None if it is on a computed one."""
    statement = f"SELECT FROM {relation} AS source WHERE {where}"
    plan = explain(reader, statement, values, (*SORTED_INDEX_SCANS, "bitmapscan"))
    scans = [node for node in plan if node["Node Type"] == "Seq Scan"]
    reached = [
        (scan["Schema"], scan["Relation Name"], found[1].strip('"'))
        for scan in scans
        if (found := re.search(COLUMN + operator, scan.get("Filter", "")))
    ]
    if not reached:
        return None if scans else []
    rows = reader.execute(query("check.indexes"), [list(names) for names in zip(*reached, strict=True)])
    return [StoredColumn(*row) for row in rows]


def _nodes(node: PlanNode) -> Iterator[PlanNode]:
    yield node
    for child in node.get("Plans", []):
        yield from _nodes(child)
