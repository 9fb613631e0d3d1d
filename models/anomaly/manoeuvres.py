"""Draws synthetic anomalies at random, in families such as a stop or a zigzag. planting.py applies them.

An anomaly is a few curves over time: how fast the vessel goes along its real path, how far its course is
turned from that path, and how far it is moved aside. Each family draws its curves from wide ranges.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from wakewatch.models.ais.geometry import KNOT_M_MIN
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.columns import Complexes, Flags, Floats

TICK_MIN = 0.25
SHORTEST_MIN, LONGEST_MIN, AFTER_MIN = 12, 40, 10
TICKS = np.arange(0, LONGEST_MIN + AFTER_MIN + TICK_MIN, TICK_MIN, dtype=np.float32)


class SyntheticAnomaly:
    """Many anomalies at once, as [case, tick] curves that begin as no change at all."""

    def __init__(self, speed_kn: Floats, rng: np.random.Generator) -> None:
        self.rng, self.cases, self.speed_kn = rng, len(speed_kn), speed_kn[:, None]
        self.lasts_min = self.uniform(SHORTEST_MIN, LONGEST_MIN)
        shape = self.cases, len(TICKS)
        self.pace: Floats = np.ones(shape, np.float32)  # along the real path; negative goes back
        self.veer_deg: Floats = np.zeros(shape, np.float32)
        self.shift_m: Complexes = np.zeros(shape, np.complex64)  # ahead (real) and to starboard (imaginary)
        self.scatter_m: Floats = np.zeros(shape, np.float32)  # of each fix on its own
        # Whether reported speed and course follow the change. Where they do not, the position is false.
        self.truthful: Flags = np.ones((self.cases, 1), np.bool_)
        # The ticks that are labelled abnormal, because the change can be seen there.
        self.label_mask: Flags = self.lasts_min >= TICKS

    def uniform(self, low: Floats | float, high: Floats | float) -> Floats:
        return self.rng.uniform(low, high, (self.cases, 1)).astype(np.float32)

    def log_uniform(self, low: float, high: float) -> Floats:
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def chance(self, share: float) -> Flags:
        return self.uniform(0, 1) < share

    def side(self) -> Floats:
        return np.sign(self.uniform(-1, 1))

    def rise(self, start_min: Floats | float, over_min: Floats | float) -> Floats:
        """From 0 to 1, anywhere between straight and S-shaped."""
        x = np.clip((TICKS - start_min) / over_min, 0, 1)
        return x + self.uniform(0, 1) * (x * x * (3 - 2 * x) - x)

    def hold(self, ramp_min: Floats, returns: float = 0.75) -> Floats:
        """Up to 1, and for most cases back to 0 by the end."""
        ramp_min = np.minimum(ramp_min, self.lasts_min / 2)
        down = self.rise(self.lasts_min - ramp_min, ramp_min)
        return self.rise(0, ramp_min) - down * self.chance(returns)

    def wave(self, period_min: Floats) -> Floats:
        """Between -1 and 1, from a sine to nearly square, with a period that drifts."""
        drift = self.noise(self.uniform(6, 20)) * self.uniform(-1, 1.2).clip(0)
        edge = self.log_uniform(0.3, 8)
        return np.tanh(edge * np.sin(2 * np.pi * TICKS / period_min + drift)) / np.tanh(edge) * self.side()

    def noise(self, every_min: Floats) -> Floats:
        """A random curve of unit size with a new value about this often."""
        knots = self.rng.standard_normal((self.cases, len(TICKS) + 2), np.float32)
        share, knot = np.modf(TICKS / every_min)
        left, right = (np.take_along_axis(knots, knot.astype(np.intp) + k, 1) for k in (0, 1))
        return left + share * (right - left)

    def curve(self, quickest_min: float) -> Floats:
        """Of no set form: slow or quick, smooth or stepped. From 0 at the onset, it peaks at 1 or -1."""
        raw = np.tanh(self.log_uniform(0.5, 6) * self.noise(self.log_uniform(quickest_min, 80)))
        raw *= self.hold(self.log_uniform(quickest_min / 3, 14))
        return raw / np.abs(raw * self.label_mask).max(axis=1, keepdims=True)

    def during(self) -> Floats:
        return self.hold(self.log_uniform(0.3, 2), returns=1)

    def slow_in_turns(self) -> None:
        self.pace = self.pace * (1 - self.uniform(-0.4, 0.35).clip(0) * self.during())

    def label_until(self, minutes: Floats) -> None:
        self.lasts_min = np.minimum(minutes, LONGEST_MIN)
        self.label_mask = self.lasts_min >= TICKS


def _change_pace(a: SyntheticAnomaly, pace: Floats) -> Floats:
    hold = a.hold(a.log_uniform(0.4, 6).clip(max=a.lasts_min / 4))
    ripple = 1 + a.noise(a.uniform(1, 6)) * a.uniform(-0.15, 0.12).clip(0)
    a.pace = 1 + hold * (pace * ripple - 1)
    a.label_mask &= hold > 0.6
    return hold


def stop(a: SyntheticAnomaly) -> None:
    hold = _change_pace(a, a.uniform(-0.08, 0.1).clip(0))
    set_m_min = a.uniform(-0.8, 1.8).clip(0) * KNOT_M_MIN * np.exp(1j * a.uniform(0, 2 * np.pi))
    swing = np.exp(1j * a.noise(a.uniform(2, 20)) * a.uniform(0, 1))
    a.shift_m = np.cumsum(set_m_min * swing * hold**4 * TICK_MIN, axis=1)


def crawl(a: SyntheticAnomaly) -> None:
    _change_pace(a, a.uniform(0.1, 0.52))


def race(a: SyntheticAnomaly) -> None:
    _change_pace(a, np.maximum(a.log_uniform(1.5, 3), 1 + 4 / a.speed_kn))


def surge(a: SyntheticAnomaly) -> None:
    swing = np.where(a.chance(0.7), a.wave(a.log_uniform(3, 18)), np.tanh(1.5 * a.noise(a.uniform(1, 4))))
    low, high = a.uniform(0, 0.55), a.uniform(0.9, 1.8)
    a.pace = 1 + a.during() * (low + (high - low) * (swing + 1) / 2 - 1)


def veer(a: SyntheticAnomaly) -> None:
    """A sharp change of course, held, and in most cases answered by one back."""
    turn_min, angle = a.log_uniform(0.4, 6), a.uniform(45, 140) * a.side()
    back = a.chance(0.6)
    a.veer_deg = angle * a.rise(0, turn_min) - back * angle * (
        2 * a.rise(a.lasts_min / 2, turn_min) - a.rise(a.lasts_min - 1, turn_min)
    )
    a.label_until(np.where(back, a.lasts_min, turn_min + 8))
    a.label_mask &= turn_min / 2 <= TICKS
    a.slow_in_turns()


def turn_back(a: SyntheticAnomaly) -> None:
    """Round and back the way it came: on its own wake, or on the reverse of the course ahead."""
    turn_min, on_wake = a.log_uniform(0.4, 8), a.chance(0.5)
    again = a.chance(0.5)
    turned = a.rise(0, turn_min) - again * a.rise(np.maximum(a.lasts_min * 0.6, turn_min + 3), turn_min)
    side = a.side()
    a.pace = np.where(on_wake, np.cos(np.pi * turned), 1)
    sideways = on_wake * side * np.sin(np.pi * turned) * a.speed_kn * KNOT_M_MIN
    a.shift_m = 1j * np.cumsum(sideways * TICK_MIN, axis=1)
    a.veer_deg = ~on_wake * side * a.uniform(150, 200) * turned
    a.label_until(np.where(again, np.maximum(a.lasts_min, turn_min + 8), turn_min + 10))
    a.label_mask &= turn_min / 2 <= TICKS


def zigzag(a: SyntheticAnomaly) -> None:
    a.veer_deg = a.uniform(22, 95) * a.wave(a.log_uniform(3, 20).clip(max=a.lasts_min)) * a.during()
    a.slow_in_turns()


def circle(a: SyntheticAnomaly) -> None:
    """Circles, figures of eight, and the corners of a box."""
    rate = np.maximum(a.log_uniform(10, 90), 300 / a.lasts_min) * a.side()
    angle = rate * np.minimum(TICKS, a.lasts_min)
    angle = np.where(a.chance(0.2), np.sign(rate) * (360 - np.abs(np.abs(angle) % 720 - 360)), angle)
    corner = a.uniform(60, 180)
    stairs = corner * (np.floor(angle / corner) + np.clip(angle / corner % 1 * 4 - 1.5, 0, 1))
    a.veer_deg = np.where(a.chance(0.25), stairs, angle)
    a.slow_in_turns()


def wander(a: SyntheticAnomaly) -> None:
    every_min = a.log_uniform(0.8, 4)
    a.veer_deg = a.noise(every_min) * a.uniform(30, 120) * a.during()
    a.pace = 1 + a.during() * a.noise(every_min) * a.uniform(-0.15, 0.15).clip(0)
    a.slow_in_turns()


def leave_lane(a: SyntheticAnomaly) -> None:
    """Off to one side on a moderate change of course, to run there or to come straight back."""
    a.lasts_min = a.uniform(16, LONGEST_MIN)
    ramp_min = a.uniform(0.2, 0.5) * a.lasts_min * np.where(a.chance(0.3), 2, 1)
    aside_m = np.maximum(a.log_uniform(0.2, 1.2) * a.speed_kn * KNOT_M_MIN * ramp_min, 700)
    hold = np.where(ramp_min > a.lasts_min / 2, a.rise(0, ramp_min), a.hold(ramp_min))
    a.shift_m = 1j * a.side() * aside_m * hold
    a.truthful = a.chance(0.9)
    # The engine gives no more for the detour, or else just enough to keep the schedule.
    across = np.gradient(a.shift_m.imag, TICK_MIN, axis=1) / (a.speed_kn * KNOT_M_MIN)
    a.pace = np.sqrt(1 - (across**2).clip(max=0.9) * (a.truthful & a.chance(0.5)))
    a.label_mask = (a.lasts_min >= TICKS) & (aside_m * hold > 500)


def jump(a: SyntheticAnomaly) -> None:
    """The position jumps, and later jumps back or stays."""
    least_m = 600 + a.speed_kn * KNOT_M_MIN
    far_m = least_m * np.where(a.chance(0.75), a.log_uniform(1, 10), a.log_uniform(10, 300))
    a.lasts_min = a.log_uniform(2, LONGEST_MIN)
    back = a.chance(0.7)
    away = (TICKS > 0) & ((a.lasts_min >= TICKS) | ~back)
    a.shift_m = far_m * np.exp(1j * a.uniform(0, 2 * np.pi)) * away
    a.truthful[:] = False
    a.label_mask = (TICKS <= 4) | (back & (np.abs(TICKS - a.lasts_min - 2) <= 2))


def scatter(a: SyntheticAnomaly) -> None:
    a.lasts_min = a.log_uniform(3, LONGEST_MIN)
    a.label_mask = a.lasts_min >= TICKS
    a.scatter_m = np.where(a.label_mask, np.maximum(a.log_uniform(250, 5000), 2500 / a.lasts_min), 0)


def false_run(a: SyntheticAnomaly) -> None:
    """Positions freeze, lag, run ahead or slide aside, while speed and course carry on."""
    frozen = a.chance(0.45)
    slide = a.speed_kn * KNOT_M_MIN * a.uniform(0.5, 1.5) * np.exp(1j * a.uniform(0, 2 * np.pi))
    a.pace = 1 - (frozen & a.label_mask).astype(np.float32)
    a.shift_m = ~frozen * slide * np.minimum(TICKS, a.lasts_min)
    a.truthful[:] = False


def any_pace(a: SyntheticAnomaly) -> None:
    curve = a.curve(1.2)
    faster, slower = np.maximum(a.log_uniform(0.5, 2), 4 / a.speed_kn), a.uniform(0.5, 1.15)
    a.pace = (1 + curve * np.where(curve > 0, faster, slower)).clip(0)
    a.label_mask &= _lately(np.abs(a.pace - 1), 3) > 0.4


def any_heading(a: SyntheticAnomaly) -> None:
    a.veer_deg = a.curve(1.0) * a.log_uniform(40, 300)
    a.label_mask &= _lately(a.veer_deg, 9) + _lately(-a.veer_deg, 9) > 35
    a.slow_in_turns()


def any_offset(a: SyntheticAnomaly) -> None:
    curve = a.curve(9)
    steepest = np.abs(np.gradient(curve, TICK_MIN, axis=1)).max(axis=1, keepdims=True)
    aside_m = curve * np.minimum(a.log_uniform(800, 5000), 1.2 * a.speed_kn * KNOT_M_MIN / steepest)
    a.shift_m, a.truthful = 1j * aside_m, a.chance(0.8)
    a.label_mask &= np.abs(aside_m) > 600


def _lately(curves: Floats, minutes: float) -> Floats:
    """The highest value of the last minutes."""
    half = round(minutes / TICK_MIN / 2)
    return maximum_filter1d(curves, 2 * half + 1, axis=1, mode="nearest", origin=half)


def harmless(a: SyntheticAnomaly) -> None:
    """Small, normal changes, so that the network does not take every change for an anomaly."""
    a.pace = 1 + a.hold(a.log_uniform(1, 12), 0.5) * a.uniform(-0.25, 0.22) * a.chance(0.6)
    a.veer_deg = a.hold(a.log_uniform(1, 10), 0.8) * a.uniform(-1, 1) ** 3 * 14 * a.chance(0.4)
    a.veer_deg *= np.minimum(1, 8 / a.lasts_min)
    a.shift_m = 1j * a.hold(a.uniform(4, 18)) * a.uniform(-1, 1) * a.log_uniform(30, 300) * a.chance(0.5)


@dataclass(frozen=True)
class Family:
    draw: Callable[[SyntheticAnomaly], None]
    kind: Kind
    weight: float = 1.0
    needs_lane: bool = False
    least_labelled_steps: int = 7  # a window that holds less of the anomaly has no sure label
    # It imitates no manoeuvre. From such curves the network learns the limits of real traffic, which helps
    # it to find incidents that are like none of the families.
    random_curve: bool = False

    @property
    def name(self) -> str:
        return self.draw.__name__.replace("_", " ")


FAMILIES = (
    Family(stop, Kind.SPEED, 2.0),
    Family(crawl, Kind.SPEED, 1.2),
    Family(race, Kind.SPEED, 1.5),
    Family(surge, Kind.SPEED, 0.7),
    Family(veer, Kind.COURSE),
    Family(turn_back, Kind.COURSE, 1.2),
    Family(zigzag, Kind.COURSE),
    Family(circle, Kind.COURSE, 0.8),
    Family(wander, Kind.COURSE, 0.5),
    Family(leave_lane, Kind.POSITION, 2.5, needs_lane=True),
    Family(jump, Kind.POSITION, 0.6, least_labelled_steps=4),
    Family(scatter, Kind.POSITION, 0.2, least_labelled_steps=4),
    Family(false_run, Kind.POSITION, 0.3),
    Family(any_pace, Kind.SPEED, 1.6, random_curve=True),
    Family(any_heading, Kind.COURSE, 0.9, random_curve=True),
    Family(any_offset, Kind.POSITION, 1.2, needs_lane=True, random_curve=True),
    Family(harmless, Kind.NORMAL, 2.2),
)
