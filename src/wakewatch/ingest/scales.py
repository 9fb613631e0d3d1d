"""Holds the divisors that give degrees and knots, and refuses a file whose values contradict them.

Many exports write speeds in tenths of a knot, or positions in millionths of a degree, and do not say so.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wakewatch.errors import WakewatchError
from wakewatch.ingest.headers import Header

Floats = NDArray[np.float64]

# Hardly any ship is faster, while most under way are when counted in tenths.
FAST_KN = 50
# A column of whole numbers is refused if more than this share of its values above zero are too high.
MAX_HIGH_SHARE = 0.1
# Fewer legs than this say too little about a file's speeds.
MIN_LEGS = 5
_NOT_AVAILABLE = {"sog": (102,), "cog": (360, 511), "heading": (360, 511)}
_LIMITS = {"sog": FAST_KN, "cog": 360, "heading": 511}


class Scales:
    """The divisor of each field of one table, and the evidence against those that are only assumed."""

    def __init__(self, header: Header, given: Mapping[str, float]) -> None:
        by_field = {
            field: scale
            for name, scale in given.items()
            for field in (("longitude", "latitude") if name == "position" else (name,))
        }
        self.divisors = {**by_field, **header.scales}
        self.option_ignored = any(self.divisors[field] != scale for field, scale in by_field.items())
        self._stated = header.scales.keys()
        self._unconfirmed = {
            field for field in _LIMITS if field in header.columns and field not in self.divisors
        }
        self._counts: Counter[str] = Counter()

    def observe(self, raw: Mapping[str, pa.Array], mmsi: pa.Array, ts: pa.Array) -> None:
        """Counts the evidence in a block. `raw` has the numbers as written. A fraction confirms a unit."""
        if "longitude" in self._stated and not self._unconfirmed:
            return
        values = {field: column.to_numpy(zero_copy_only=False) for field, column in raw.items()}
        size = np.maximum(np.abs(values["longitude"]), np.abs(values["latitude"]))
        self._counts.update(positions=int((size > 0).sum()), huge=int((size > 360).sum()))
        for field in sorted(self._unconfirmed):
            moving = values[field][np.isfinite(values[field]) & (values[field] > 0)]
            if (moving != np.floor(moving)).any():
                self._unconfirmed.remove(field)
            moving = moving[~np.isin(moving, _NOT_AVAILABLE[field])]
            self._counts.update({field: len(moving), f"high {field}": int((moving > _LIMITS[field]).sum())})
        if "sog" in self._unconfirmed:
            ratios = self._speed_ratios(values, mmsi, ts)
            self._counts.update(legs=len(ratios), tenfold=int(((ratios > 7) & (ratios < 14)).sum()))

    def check(self) -> None:
        """Raises an error if a unit looks wrong. Call it after the last block."""
        counts = self._counts
        mostly_huge = counts["huge"] * 2 > counts["positions"]
        if mostly_huge and "longitude" not in self.divisors:
            raise WakewatchError(
                "its coordinates are not in degrees. Say what to divide them by, as in "
                "--scale position=1000000 or --scale position=600000."
            )
        scaled_by_option = "longitude" not in self._stated and self.divisors.get("longitude", 1) > 360
        if scaled_by_option and counts["positions"] and not mostly_huge:
            raise WakewatchError("its coordinates are in degrees already. Leave out --scale position.")
        for field in sorted(self._unconfirmed, reverse=True):
            tenfold = field == "sog" and counts["legs"] >= MIN_LEGS and counts["tenfold"] * 2 > counts["legs"]
            if tenfold or counts[f"high {field}"] > MAX_HIGH_SHARE * counts[field]:
                unit = "knots" if field == "sog" else "degrees"
                raise WakewatchError(
                    f"its {field} is in whole numbers that look too high for {unit}. Say what to divide "
                    f"them by: --scale {field}=10 for tenths, or --scale {field}=1 for {unit}."
                )

    def _speed_ratios(self, values: Mapping[str, Floats], mmsi: pa.Array, ts: pa.Array) -> Floats:
        """The reported speed divided by the speed between positions, for each leg under way."""
        vessel = mmsi.to_numpy(zero_copy_only=False)
        hours = ts.cast(pa.int64()).to_numpy(zero_copy_only=False) / 3.6e9
        order = np.lexsort((hours, vessel))
        lon, lat = (values[axis][order] / self.divisors.get(axis, 1) for axis in ("longitude", "latitude"))
        with np.errstate(all="ignore"):
            distance_nm = 60 * np.hypot(np.diff(lat), np.diff(lon) * np.cos(np.radians(lat[1:])))
            actual_kn = distance_nm / np.diff(hours[order])
            legs = (np.diff(vessel[order]) == 0) & (actual_kn > 0.5) & (actual_kn < FAST_KN)
            return (values["sog"][order][1:] / actual_kn)[legs]
