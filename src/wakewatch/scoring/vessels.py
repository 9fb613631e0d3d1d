"""Keeps each scored vessel's name, call sign and class where the views can show them."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wakewatch.models.ais.ships import CLASS_WORDS, class_of, named_like_gear
from wakewatch.models.columns import Columns, Flags, Ints
from wakewatch.source.identities import Identities
from wakewatch.sql import query


@dataclass(frozen=True)
class Vessels(Columns):
    """Sorted by MMSI."""

    mmsi: Ints
    ship_class: Ints
    gear_name: Flags


def refresh_vessels(identities: Identities, mmsi: Ints, as_of: datetime) -> Vessels:
    columns = [list(column) for column in zip(*identities.current(mmsi, as_of), strict=True)]
    _, names, _, _, codes = columns
    ship_class = class_of(np.array([code or 0 for code in codes]))
    words = [CLASS_WORDS[each] for each in ship_class]
    identities.connection.execute(query("verdicts.store_vessels"), [*columns, words], prepare=False)
    return Vessels(mmsi, ship_class, np.array([named_like_gear(name) for name in names]))
