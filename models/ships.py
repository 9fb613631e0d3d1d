"""What a ship-type code or an identity says about a vessel."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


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


def class_of(codes: NDArray[np.integer]) -> NDArray[np.int8]:
    """The `ShipClass` of each ship-type code."""
    return _CLASS_OF_CODE[np.clip(codes, 0, len(_CLASS_OF_CODE) - 1)]
