"""Derives ship classes from type codes, and tells vessels from gear and beacons by name and MMSI."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from wakewatch.models.columns import Columns, Ints, vessel_time_key


class ShipClass(IntEnum):
    """Stored models hold these numbers, so new classes go at the end."""

    UNKNOWN = 0
    FISHING = 1
    PASSENGER = 2
    CARGO = 3
    TANKER = 4
    TUG = 5
    PLEASURE = 6
    OTHER = 7

    @property
    def word(self) -> str:
        return self.name.lower()


CLASS_WORDS = [each.word for each in ShipClass]

# AIS codes, then the four-digit codes of NOAA's older files. Later entries override earlier ones.
# Anything else, 0 and the reserved codes among it, is unknown.
_CODES = {
    ShipClass.OTHER: [*range(20, 30), 33, 34, 35, *range(40, 60), *range(90, 100), *range(1000, 10000)],
    ShipClass.FISHING: [30, 38, 1001, 1002],
    ShipClass.PASSENGER: [*range(60, 70), 1012, 1013, 1014, 1015],
    ShipClass.CARGO: [*range(70, 80), 1003, 1004, 1016],
    ShipClass.TANKER: [*range(80, 90), 1017, 1024],
    ShipClass.TUG: [31, 32, 52, 1023, 1025],
    ShipClass.PLEASURE: [36, 37, 1019],
}
_CLASS_OF_CODE = np.zeros(10001, np.int8)
for _ship_class, _codes in _CODES.items():
    _CLASS_OF_CODE[_codes] = _ship_class
UNKNOWN_CODES = np.flatnonzero(_CLASS_OF_CODE == ShipClass.UNKNOWN)


def class_of(codes: NDArray[np.integer]) -> NDArray[np.int8]:
    """The `ShipClass` of each ship-type code."""
    return _CLASS_OF_CODE[np.clip(codes, 0, len(_CLASS_OF_CODE) - 1)]


@dataclass(frozen=True)
class Declarations(Columns):
    """The known classes that vessels declared, sorted by vessel and time."""

    mmsi: Ints
    time_s: Ints
    ship_class: Ints

    def at(self, mmsi: Ints, minute: Ints) -> Ints:
        """The class as of each time. Before a vessel's first declaration, that one holds."""
        if not len(self):
            return np.zeros(len(mmsi), np.int8)
        keys = vessel_time_key(self.mmsi, self.time_s)
        after = np.searchsorted(keys, vessel_time_key(mmsi, minute.astype(np.int64) * 60), side="right")
        before = np.maximum(after - 1, 0)
        row = np.where(self.mmsi[before] == mmsi, before, np.minimum(after, len(self) - 1))
        return np.where(self.mmsi[row] == mmsi, self.ship_class[row], ShipClass.UNKNOWN).astype(np.int8)


# NET as a word or before a number, so that JANET and NETTIE stay ships; BUOY; a battery's charge or voltage.
_GEAR_NAME = re.compile(r"(?<![A-Z])(FISH(ING)?)?NETS?(?![A-Z])|BUOY|BOUY|\d ?%|\d[.,]\dV\b|\dV\d\b", re.I)


def named_like_gear(name: str | None) -> bool:
    return bool(name and _GEAR_NAME.search(name))


def is_vessel(mmsi: Ints) -> NDArray[np.bool_]:
    """False for aircraft, aids to navigation and distress beacons.

    Coast stations' and other odd numbers stay in: many real small boats use them.
    """
    aircraft, aid = mmsi // 10**6 == 111, mmsi // 10**7 == 99
    placeholder = np.isin(mmsi, (111_111_111, 999_999_999))
    return placeholder | ~(aircraft | aid | np.isin(mmsi // 10**6, (970, 972, 974)))
