"""Tells fishing gear from a vessel by how it moves: a buoy goes where the current takes it.

Anyone can type a buoy's name into a transponder, so a name never clears a vessel of suspicion.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wakewatch.models.columns import Flags, Floats, Ints
from wakewatch.models.geometry import KNOT_M_MIN, offset_m

if TYPE_CHECKING:
    from wakewatch.models.imitation.vessels import WindowScores

DRIFTING_KN = 4.0  # no current carries a buoy faster for long
ON_DECK_SHARE = 0.25  # of its time under way, a buoy may ride on a boat
# A tide turns by going slack. Only an engine keeps this speed through such a turn between two windows.
TURNING_KN, TURN_DEG, LONGEST_LEG_MIN = 1.5, 45.0, 30
LONGEST_TOW_MIN = 6 * 60  # a trawler hauls or turns sooner than this


@dataclass(frozen=True)
class Drift:
    """One row a vessel."""

    possible: Flags  # it has hardly moved in any way that gear cannot
    certain: Flags  # it has never done so, in longer than any tow lasts


def judge_drift(scores: "WindowScores", vessel: Ints, evidence_min: Floats) -> Drift:
    """`vessel` is each window's row in `evidence_min`, the vessels' time under way."""
    fast_min = np.bincount(vessel, scores.evidence_min * (scores.speed_kn > DRIFTING_KN), len(evidence_min))
    turns = np.bincount(
        vessel[2:], _turns_under_power(scores) * (scores.speed_kn[2:] <= DRIFTING_KN), len(fast_min)
    )
    possible = (fast_min <= ON_DECK_SHARE * evidence_min) & (turns == 0)
    return Drift(possible, possible & (fast_min == 0) & (evidence_min >= LONGEST_TOW_MIN))


def _turns_under_power(scores: "WindowScores") -> Flags:
    """For each window from the third, by the two legs that lead from one window's end to the next."""
    east, north = offset_m(
        scores.longitude[:-1], scores.latitude[:-1], scores.longitude[1:], scores.latitude[1:]
    )
    legs_m, minutes = north + 1j * east, np.diff(scores.last_minute)
    usable = (np.diff(scores.mmsi) == 0) & (minutes > 0) & (minutes <= LONGEST_LEG_MIN)
    usable &= np.abs(legs_m) > TURNING_KN * KNOT_M_MIN * minutes
    turn_deg = np.abs(np.angle(legs_m[1:] * legs_m[:-1].conj(), deg=True))
    return usable[1:] & usable[:-1] & (turn_deg > TURN_DEG)
