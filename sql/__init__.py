"""Migrations and named queries."""

import re
from functools import cache
from pathlib import Path

QUERIES = Path(__file__).parent / "queries"


@cache
def query(name: str) -> str:
    """For `FILE.NAME`, the SQL under the line `-- name: NAME` in queries/FILE.sql."""
    file, _, key = name.partition(".")
    text = (QUERIES / f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: *(\S+) *$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))[key].strip()
