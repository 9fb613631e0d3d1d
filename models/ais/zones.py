"""Describes the bureau's zones, and finds the steps of a track that lie in a zone while it is in force."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.alerts import time_of
from wakewatch.models.columns import Flags

if TYPE_CHECKING:
    import shapely

ALL_YEAR = 101, 1231
QUARTER_MIN = 15  # every time zone's midnight is on a quarter of an hour


class ZoneKind(StrEnum):
    PORT = "port"
    ANCHORAGE = "anchorage"
    SPEED_LIMIT = "speed_limit"
    NO_ENTRY = "no_entry"
    CLOSURE = "closure"


@dataclass(frozen=True)
class Zone:
    name: str
    kind: ZoneKind
    speed_limit_kn: float | None
    first_day: int  # month times 100 plus day
    last_day: int
    area: "shapely.MultiPolygon"

    def contains(self, steps: Tracks, time_zone: ZoneInfo) -> Flags:
        """Marks the steps that lie in the area on a day when the zone is in force."""
        import shapely  # slow to load, and every command imports this module

        west, south, east, north = self.area.bounds
        inside = (steps.lat >= south) & (steps.lat <= north) & (steps.lon >= west) & (steps.lon <= east)
        shapely.prepare(self.area)
        inside[inside] = shapely.intersects_xy(self.area, steps.lon[inside], steps.lat[inside])
        quarters, each = np.unique(steps.minute[inside] // QUARTER_MIN, return_inverse=True)
        days = np.array(
            [int(f"{time_of(q * QUARTER_MIN).astimezone(time_zone):%m%d}") for q in quarters], int
        )
        # A season may run over the new year. Any modulus above the last day, 1231, unwraps it.
        inside[inside] = ((days - self.first_day) % 1300 <= (self.last_day - self.first_day) % 1300)[each]
        return inside
