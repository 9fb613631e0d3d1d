"""Distances and angles between positions. Each function takes numbers or arrays."""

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
    """The distance between two points that may be far apart, by the haversine formula."""
    north, east = np.sin(np.radians(lat1 - lat0) / 2), np.sin(np.radians(lon1 - lon0) / 2)
    haversine = north**2 + np.cos(np.radians(lat0)) * np.cos(np.radians(lat1)) * east**2
    return 2 * np.degrees(np.arcsin(np.sqrt(np.minimum(haversine, 1)))) * METRES_PER_DEGREE
