"""Computes a vessel's true motion from waypoints and speeds, within its limits of turning and acceleration.

A place is a complex number: metres east + 1j * metres north of the harbour.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from wakewatch.models.ais.geometry import KNOT_M_S

Floats = NDArray[np.float64]
Vectors = NDArray[np.complex128]

TICK_S = 10
HOUR_S = 3600
# Passages begin and end at this low speed, since the time to cover a step at zero speed is infinite.
LEAST_SPEED_MPS = 0.15
# The bow follows a change of direction over this many ticks, so a ship turns round to leave its berth.
BOW_TICKS = 9


@dataclass(frozen=True)
class Hull:
    turn_radius_m: float
    turn_rate_deg_s: float
    acceleration_mps2: float
    wander_m: float


@dataclass(frozen=True)
class Track:
    """The true motion, one value a tick. Angles run anticlockwise from east."""

    start_s: float
    place_m: Vectors
    velocity_mps: Vectors
    bow_rad: Floats


def wander(rng: Generator, along: Floats, period: float) -> Floats:
    """Smooth noise of about unit size, in which values a `period` of `along` apart are unrelated."""
    knot, fraction = np.divmod(along / period, 1)
    index = knot.astype(np.intp)
    knots = rng.standard_normal(index[-1] + 2)
    return knots[index] + (knots[index + 1] - knots[index]) * fraction**2 * (3 - 2 * fraction)


def distance_run_m(path_m: Vectors) -> Floats:
    return np.concatenate([[0], np.abs(np.diff(path_m)).cumsum()])


class Voyage:
    """Builds a track from passages and stays, each starting where the last one ended."""

    def __init__(self, rng: Generator, hull: Hull, start_s: float, place_m: complex) -> None:
        self._rng, self._hull, self._start_s = rng, hull, start_s
        self._places_m: list[Vectors] = [np.array([place_m], complex)]
        self._bows_rad: list[Floats] = [rng.uniform(-np.pi, np.pi, 1)]
        self.now_s = start_s

    def sail(
        self, waypoints_m: ArrayLike, speed_kn: ArrayLike, *, from_sea: bool = False, to_sea: bool = False
    ) -> None:
        """Sails at one speed, or one for each leg, from rest to rest unless an end is at sea."""
        rng, hull = self._rng, self._hull
        corners_m = np.append(self._places_m[-1][-1], np.asarray(waypoints_m, complex))
        corner_run_m = distance_run_m(corners_m)
        run_m = np.linspace(0, corner_run_m[-1], int(4 * corner_run_m[-1] / hull.turn_radius_m) + 8)
        path_m = np.interp(run_m, corner_run_m, corners_m)
        path_m += hull.wander_m * (wander(rng, run_m, 1500) + 1j * wander(rng, run_m, 1500))
        path_m = gaussian_filter1d(path_m, 4, mode="nearest")
        path_m += corners_m[0] - path_m[0]

        leg = np.searchsorted(corner_run_m[1:-1], run_m)
        limit_mps = np.broadcast_to(np.asarray(speed_kn), len(corners_m) - 1)[leg] * KNOT_M_S
        limit_mps *= 1 + 0.025 * wander(rng, run_m, 2000)
        run_m, tangent_m = distance_run_m(path_m), np.gradient(path_m)
        bow_rad = np.unwrap(np.angle(tangent_m))
        radius_m = np.abs(tangent_m) / (np.abs(np.gradient(bow_rad)) + 1e-9)
        limit_mps = np.minimum(limit_mps, radius_m * np.radians(hull.turn_rate_deg_s) + LEAST_SPEED_MPS)
        limit_mps[0] = limit_mps[0] if from_sea else LEAST_SPEED_MPS
        limit_mps[-1] = limit_mps[-1] if to_sea else LEAST_SPEED_MPS

        # The square of speed changes by at most 2 * acceleration * distance, before and after each limit.
        gain = 2 * hull.acceleration_mps2 * run_m
        squared = np.minimum.accumulate(limit_mps**2 - gain) + gain
        speed_mps = np.sqrt(np.minimum.accumulate((squared + gain)[::-1])[::-1] - gain)
        time_s = np.append(0, (2 * np.diff(run_m) / (speed_mps[1:] + speed_mps[:-1])).cumsum())
        mid_ticks_s = (np.arange(max(1, time_s[-1] // TICK_S)) + 0.5) * TICK_S
        reached_m = np.interp(mid_ticks_s, time_s, speed_mps).cumsum() * TICK_S
        self._extend(np.interp(reached_m, run_m, path_m), np.interp(reached_m, run_m, bow_rad))

    def stay(self, duration_s: float, cable_m: float = 0) -> None:
        """Lies still, or swings round an anchor that is `cable_m` ahead."""
        time_s = np.arange(0, duration_s, TICK_S, dtype=float)
        bow_rad = np.full(len(time_s), self._bows_rad[-1][-1])
        place_m = np.full(len(time_s), self._places_m[-1][-1])
        if cable_m:
            swing_rad = wander(self._rng, time_s, 2 * HOUR_S) + 0.1 * wander(self._rng, time_s, 600)
            bow_rad += swing_rad - swing_rad[0]
            place_m += cable_m * (np.exp(1j * bow_rad[0]) - np.exp(1j * bow_rad))
        self._extend(place_m, bow_rad)

    def track(self) -> Track:
        place_m = np.concatenate(self._places_m)
        bow_rad = uniform_filter1d(np.concatenate(self._bows_rad), BOW_TICKS)
        return Track(self._start_s, place_m, np.gradient(place_m, TICK_S), bow_rad)

    def _extend(self, place_m: Vectors, bow_rad: Floats) -> None:
        if len(self._bows_rad) == 1:
            self._bows_rad[0] = bow_rad[:1]
        whole_turns = round((self._bows_rad[-1][-1] - bow_rad[0]) / (2 * np.pi))
        self._places_m.append(place_m)
        self._bows_rad.append(bow_rad + 2 * np.pi * whole_turns)
        self.now_s += len(place_m) * TICK_S
