"""Tells fishing gear from vessels by the positions and speeds of their windows: a buoy only drifts.

Anyone can type a buoy's name into a transponder, so a name never clears a vessel of suspicion.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m
from wakewatch.models.columns import Flags, Floats, Ints

if TYPE_CHECKING:
    from wakewatch.models.imitation.vessels import WindowScores

DRIFTING_KN = 4.0  # no current carries a buoy faster for long
ON_DECK_SHARE = 0.25  # of its time under way, a buoy may ride on a boat
# A tidal current stops before it turns, which takes longer than this. A fishing vessel turns sooner.
TURNING_KN, TURN_DEG, SLACK_WATER_MIN = 1.5, 45.0, 90
LONGEST_LEG_MIN = 30  # between the ends of two windows
LONGEST_TOW_MIN = 12 * 60


@dataclass(frozen=True)
class Drift:
    """One row a vessel."""

    possible: Flags  # it has hardly moved in any way that gear cannot
    certain: Flags  # it has gone slowly and one way only, for longer than any tow lasts


def judge_drift(scores: "WindowScores", vessel: Ints, evidence_min: Floats) -> Drift:
    """`vessel` is each window's row in `evidence_min`, the vessels' time under way."""
    vessels = np.arange(len(evidence_min))
    fast_min = np.bincount(vessel, scores.evidence_min * (scores.speed_kn > DRIFTING_KN), len(vessels))
    turned, took_min = _turns(scores)
    under_power = (took_min <= SLACK_WATER_MIN) & (scores.speed_kn[turned] <= DRIFTING_KN)
    return Drift(
        possible=(fast_min <= ON_DECK_SHARE * evidence_min) & ~np.isin(vessels, vessel[turned[under_power]]),
        certain=(fast_min == 0) & ~np.isin(vessels, vessel[turned]) & (evidence_min >= LONGEST_TOW_MIN),
    )


def _turns(scores: "WindowScores") -> tuple[Ints, Ints]:
    """The windows that a vessel reached in a new direction, and the minutes since it held the old one."""
    lon, lat, minutes = scores.longitude, scores.latitude, np.diff(scores.last_minute)
    east, north = offset_m(lon[:-1], lat[:-1], lon[1:], lat[1:])
    legs_m = north + 1j * east
    moving = (np.diff(scores.mmsi) == 0) & (minutes > 0) & (minutes <= LONGEST_LEG_MIN)
    moving &= np.abs(legs_m) > TURNING_KN * KNOT_M_MIN * minutes
    legs_m, ends = legs_m[moving], np.flatnonzero(moving) + 1
    turn_deg = np.abs(np.angle(legs_m[1:] * legs_m[:-1].conj(), deg=True))
    turns = (np.diff(scores.mmsi[ends]) == 0) & (turn_deg > TURN_DEG)
    return ends[1:][turns], np.diff(scores.last_minute[ends])[turns]
