"""Plants an anomaly in a ship's ordinary track along a lane, to give the demo something to find."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from wakewatch.simulator.motion import TICK_S, Floats, Track

# Each change of speed or course is spread over this many ticks: four minutes.
SMOOTHING_TICKS = 24


@dataclass(frozen=True)
class Anomaly:
    """A shape is a list of values, each held for an equal share of the time."""

    kind: Literal["position", "course", "speed"]
    description: str
    minutes: tuple[int, int]
    speed_factor: float = 1
    turn_deg: tuple[float, ...] = (0,)
    jump_m: float = 0


# The kinds take turns, so that any three neighbours hold one of each. Every turn ends back on the lane.
ANOMALIES = (
    Anomaly("speed", "stops and drifts in the lane", (25, 40), speed_factor=0.06),
    Anomaly("course", "circles in the lane", (22, 30), turn_deg=tuple(np.linspace(0, 720, 100))),
    Anomaly("position", "leaves the lane by a few km", (32, 40), turn_deg=(-40, -40, 0, 40, 40)),
    Anomaly("speed", "races along the lane", (16, 22), speed_factor=1.7),
    Anomaly("course", "zigzags", (26, 36), turn_deg=(50, -50, -50, 50, 50, -50, -50, 50)),
    Anomaly("position", "jumps 5 km off the lane and back", (15, 30), jump_m=5000),
    Anomaly("speed", "crawls in the lane", (25, 40), speed_factor=0.25),
    Anomaly("course", "turns back against the lane", (28, 40), turn_deg=(-90, *[-180] * 8, -270)),
)


def plant(rng: Generator, track: Track, anomaly: Anomaly, after_s: int) -> tuple[Track, int]:
    """The track with the anomaly `after_s` into it, and how many seconds the anomaly lasts."""
    first, ticks = after_s // TICK_S, int(rng.integers(*anomaly.minutes)) * 60 // TICK_S
    starboard_mps = -1j * track.velocity_mps[first + ticks // 2]
    if anomaly.jump_m:
        place_m = track.place_m.copy()
        place_m[first : first + ticks] += anomaly.jump_m * np.sign(starboard_mps)
        return replace(track, place_m=place_m), ticks * TICK_S

    last_turn_deg = 360 * round(anomaly.turn_deg[-1] / 360)
    turn_rad = np.radians(_smoothed(0, anomaly.turn_deg, last_turn_deg, ticks))
    speed_factor = _smoothed(1, (anomaly.speed_factor,), 1, ticks)
    # Progress counts ticks of the undisturbed track, which the ship takes up again where it has got to.
    progress = first + (speed_factor * np.cos(turn_rad)).cumsum()
    aside_s = -np.sin(turn_rad).cumsum() * TICK_S
    aside_s -= np.linspace(0, aside_s[-1], ticks)

    undisturbed = np.arange(len(track.place_m))
    progress = np.r_[undisturbed[: first + 1], progress, np.arange(progress[-1] + 1, undisturbed[-1])]
    place_m = np.interp(progress, undisturbed, track.place_m)
    bow_rad = np.interp(progress, undisturbed, track.bow_rad)
    during = slice(first + 1, first + 1 + ticks)
    place_m[during] += aside_s * starboard_mps
    bow_rad[during] += turn_rad
    return Track(track.start_s, place_m, np.gradient(place_m, TICK_S), bow_rad), ticks * TICK_S


def _smoothed(before: float, shape: tuple[float, ...], after: float, ticks: int) -> Floats:
    held, margin = ticks - SMOOTHING_TICKS, np.ones(SMOOTHING_TICKS // 2)
    steps = np.r_[before * margin, np.array(shape)[np.arange(held) * len(shape) // held], after * margin]
    return uniform_filter1d(steps, SMOOTHING_TICKS, mode="nearest")
