"""Keeps each scored vessel's name, call sign and class where the views can show them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from wakewatch.models.columns import Columns, Flags, Ints
from wakewatch.models.ships import CLASS_WORDS, UNKNOWN_CODES, class_of, named_like_gear
from wakewatch.sql import query
from wakewatch.tasks.source import Connection, array_text


@dataclass(frozen=True)
class Vessels(Columns):
    """Sorted by MMSI."""

    mmsi: Ints
    ship_class: Ints
    gear_name: Flags


def refresh_vessels(connection: Connection, mmsi: Ints, as_of: datetime) -> Vessels:
    rows = _identities(connection, mmsi, as_of)
    columns = [list(column) for column in zip(*rows, strict=True)]
    _, names, _, _, codes = columns
    ship_class = class_of(np.array([code or 0 for code in codes]))
    words = [CLASS_WORDS[each] for each in ship_class]
    connection.execute(query("verdicts.store_vessels"), [*columns, words], prepare=False)
    return Vessels(mmsi, ship_class, np.array([named_like_gear(name) for name in names]))


def outdated_vessels(connection: Connection, since: datetime, as_of: datetime) -> Ints:
    """Those whose stored identity is no longer right, for what they have said since a time."""
    stored = set(connection.execute(query("source.identified_since"), {"since": since}))
    current = _identities(connection, np.array([row[0] for row in stored], np.int64), as_of)
    return np.array([row[0] for row in current if row not in stored], np.int64)


def _identities(connection: Connection, mmsi: Ints, as_of: datetime) -> list[tuple[Any, ...]]:
    scope = {"vessels": array_text(mmsi), "until": as_of, "unknown": array_text(UNKNOWN_CODES)}
    return connection.execute(query("source.identities"), scope, prepare=False).fetchall()
