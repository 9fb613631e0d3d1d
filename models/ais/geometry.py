"""Computes distances and angles between positions, which may be numbers or arrays.

Short distances use a flat approximation, which compiled loops can call (see jit.py), as they cannot call
pyproj. It is also more than 20 times as fast.
"""

from typing import Any

import numpy as np

METRES_PER_DEGREE = 111_195.0
KNOT_M_S = 1852 / 3600
KNOT_M_MIN = 1852 / 60


def wrap(degrees: Any) -> Any:
    """The same angle or longitude in [-180, 180), in double precision."""
    return degrees - 360.0 * np.floor((degrees + np.float64(180)) / 360.0)


def offset_m(lon0: Any, lat0: Any, lon1: Any, lat1: Any) -> tuple[Any, Any]:
    """Metres east and north from one point to another a few miles away, the short way round."""
    east = wrap(lon1 - lon0) * np.cos(np.radians((lat0 + lat1) / np.float64(2)))
    return east * METRES_PER_DEGREE, (lat1 - lat0) * np.float64(METRES_PER_DEGREE)


def moved(lon: Any, lat: Any, east_m: Any, north_m: Any) -> tuple[Any, Any]:
    """The inverse of `offset_m`."""
    new_lat = np.clip(lat + north_m / METRES_PER_DEGREE, -90, 90)
    return wrap(lon + east_m / METRES_PER_DEGREE / np.cos(np.radians((lat + new_lat) / 2))), new_lat


def great_circle_m(lon0: Any, lat0: Any, lon1: Any, lat1: Any) -> Any:
    """The distance between two points that may be far apart, on the same sphere."""
    from pyproj import Geod  # slow to load, and every command imports this module

    return Geod(a=np.degrees(METRES_PER_DEGREE), f=0).inv(lon0, lat0, lon1, lat1)[2]


def is_position(lon: Any, lat: Any) -> Any:
    """False for AIS's code for "not available", and for the 0, 0 of a receiver without a fix."""
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
