"""Keeps each scored vessel's name, call sign and class where the views can show them."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wakewatch.models.ais.ships import CLASS_WORDS, class_of, named_like_gear
from wakewatch.models.columns import Columns, Flags, Ints
from wakewatch.source.identities import Identities
from wakewatch.store.session import run


@dataclass(frozen=True)
class Vessels(Columns):
    """Sorted by MMSI."""

    mmsi: Ints
    ship_class: Ints
    gear_name: Flags


def refresh_vessels(identities: Identities, mmsi: Ints, as_of: datetime) -> Vessels:
    _, names, call_signs, imos, codes = map(list, zip(*identities.current(mmsi, as_of), strict=True))
    ship_class = class_of(np.array([code or 0 for code in codes]))
    said = {"names": names, "call_signs": call_signs, "imos": imos, "codes": codes}
    classes = [CLASS_WORDS[each] for each in ship_class]
    run(identities.connection, "verdicts.store_vessels", vessels=mmsi, classes=classes, **said)
    return Vessels(mmsi, ship_class, np.array([named_like_gear(name) for name in names]))
