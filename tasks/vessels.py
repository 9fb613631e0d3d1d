"""Keeps each scored vessel's name, call sign and class where the views can show them."""

from dataclasses import dataclass
from datetime import datetime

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
    scope = {"vessels": array_text(mmsi), "until": as_of, "unknown": array_text(UNKNOWN_CODES)}
    rows = connection.execute(query("source.identities"), scope, prepare=False).fetchall()
    columns = [list(column) for column in zip(*rows, strict=True)]
    _, names, _, _, codes = columns
    ship_class = class_of(np.array([code or 0 for code in codes]))
    words = [CLASS_WORDS[each] for each in ship_class]
    connection.execute(query("verdicts.store_vessels"), [*columns, words], prepare=False)
    return Vessels(mmsi, ship_class, np.array([named_like_gear(name) for name in names]))
