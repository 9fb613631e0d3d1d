"""Random departures from a real track, in families.

A departure is a few curves over time: how fast the vessel goes along its real path, how far its course is
turned from it, and how far it is set off it. Each family draws its curves from wide ranges.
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


class Departure:
    """Many departures at once, as [case, tick] curves that begin as no change at all."""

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
        # Where a window can tell that something is wrong.
        self.plain: Flags = self.lasts_min >= TICKS

    def uniform(self, low: Floats | float, high: Floats | float) -> Floats:
        return self.rng.uniform(low, high, (self.cases, 1)).astype(np.float32)

    def spread(self, low: float, high: float) -> Floats:
        """Uniform in the logarithm."""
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
        """Between -1 and 1, from a sine to nearly square, with a wandering beat."""
        drift = self.noise(self.uniform(6, 20)) * self.uniform(-1, 1.2).clip(0)
        edge = self.spread(0.3, 8)
        return np.tanh(edge * np.sin(2 * np.pi * TICKS / period_min + drift)) / np.tanh(edge) * self.side()

    def noise(self, every_min: Floats) -> Floats:
        """A random curve of unit size with a new value about this often."""
        knots = self.rng.standard_normal((self.cases, len(TICKS) + 2), np.float32)
        share, knot = np.modf(TICKS / every_min)
        left, right = (np.take_along_axis(knots, knot.astype(np.intp) + k, 1) for k in (0, 1))
        return left + share * (right - left)

    def curve(self, quickest_min: float) -> Floats:
        """Of no set form: slow or quick, smooth or stepped. From 0 at the onset, it peaks at 1 or -1."""
        raw = np.tanh(self.spread(0.5, 6) * self.noise(self.spread(quickest_min, 80)))
        raw *= self.hold(self.spread(quickest_min / 3, 14))
        return raw / np.abs(raw * self.plain).max(axis=1, keepdims=True)

    def during(self) -> Floats:
        return self.hold(self.spread(0.3, 2), returns=1)

    def slow_in_turns(self) -> None:
        self.pace = self.pace * (1 - self.uniform(-0.4, 0.35).clip(0) * self.during())

    def plain_until(self, minutes: Floats) -> None:
        self.lasts_min = np.minimum(minutes, LONGEST_MIN)
        self.plain = self.lasts_min >= TICKS


def _change_pace(d: Departure, pace: Floats) -> Floats:
    hold = d.hold(d.spread(0.4, 6).clip(max=d.lasts_min / 4))
    ripple = 1 + d.noise(d.uniform(1, 6)) * d.uniform(-0.15, 0.12).clip(0)
    d.pace = 1 + hold * (pace * ripple - 1)
    d.plain &= hold > 0.6
    return hold


def stop(d: Departure) -> None:
    hold = _change_pace(d, d.uniform(-0.08, 0.1).clip(0))
    set_m_min = d.uniform(-0.8, 1.8).clip(0) * KNOT_M_MIN * np.exp(1j * d.uniform(0, 2 * np.pi))
    swing = np.exp(1j * d.noise(d.uniform(2, 20)) * d.uniform(0, 1))
    d.shift_m = np.cumsum(set_m_min * swing * hold**4 * TICK_MIN, axis=1)


def crawl(d: Departure) -> None:
    _change_pace(d, d.uniform(0.1, 0.52))


def race(d: Departure) -> None:
    _change_pace(d, np.maximum(d.spread(1.5, 3), 1 + 4 / d.speed_kn))


def surge(d: Departure) -> None:
    swing = np.where(d.chance(0.7), d.wave(d.spread(3, 18)), np.tanh(1.5 * d.noise(d.uniform(1, 4))))
    low, high = d.uniform(0, 0.55), d.uniform(0.9, 1.8)
    d.pace = 1 + d.during() * (low + (high - low) * (swing + 1) / 2 - 1)


def veer(d: Departure) -> None:
    """A sharp change of course, held, and in most cases answered by one back."""
    turn_min, angle = d.spread(0.4, 6), d.uniform(45, 140) * d.side()
    back = d.chance(0.6)
    d.veer_deg = angle * d.rise(0, turn_min) - back * angle * (
        2 * d.rise(d.lasts_min / 2, turn_min) - d.rise(d.lasts_min - 1, turn_min)
    )
    d.plain_until(np.where(back, d.lasts_min, turn_min + 8))
    d.plain &= turn_min / 2 <= TICKS
    d.slow_in_turns()


def turn_back(d: Departure) -> None:
    """Round and back the way it came: on its own wake, or on the reverse of the course ahead."""
    turn_min, on_wake = d.spread(0.4, 8), d.chance(0.5)
    again = d.chance(0.5)
    turned = d.rise(0, turn_min) - again * d.rise(np.maximum(d.lasts_min * 0.6, turn_min + 3), turn_min)
    side = d.side()
    d.pace = np.where(on_wake, np.cos(np.pi * turned), 1)
    sideways = on_wake * side * np.sin(np.pi * turned) * d.speed_kn * KNOT_M_MIN
    d.shift_m = 1j * np.cumsum(sideways * TICK_MIN, axis=1)
    d.veer_deg = ~on_wake * side * d.uniform(150, 200) * turned
    d.plain_until(np.where(again, np.maximum(d.lasts_min, turn_min + 8), turn_min + 10))
    d.plain &= turn_min / 2 <= TICKS


def zigzag(d: Departure) -> None:
    d.veer_deg = d.uniform(22, 95) * d.wave(d.spread(3, 20).clip(max=d.lasts_min)) * d.during()
    d.slow_in_turns()


def circle(d: Departure) -> None:
    """Circles, figures of eight, and the corners of a box."""
    rate = np.maximum(d.spread(10, 90), 300 / d.lasts_min) * d.side()
    angle = rate * np.minimum(TICKS, d.lasts_min)
    angle = np.where(d.chance(0.2), np.sign(rate) * (360 - np.abs(np.abs(angle) % 720 - 360)), angle)
    corner = d.uniform(60, 180)
    stairs = corner * (np.floor(angle / corner) + np.clip(angle / corner % 1 * 4 - 1.5, 0, 1))
    d.veer_deg = np.where(d.chance(0.25), stairs, angle)
    d.slow_in_turns()


def wander(d: Departure) -> None:
    every_min = d.spread(0.8, 4)
    d.veer_deg = d.noise(every_min) * d.uniform(30, 120) * d.during()
    d.pace = 1 + d.during() * d.noise(every_min) * d.uniform(-0.15, 0.15).clip(0)
    d.slow_in_turns()


def leave_lane(d: Departure) -> None:
    """Off to one side on a moderate change of course, to run there or to come straight back."""
    d.lasts_min = d.uniform(16, LONGEST_MIN)
    ramp_min = d.uniform(0.2, 0.5) * d.lasts_min * np.where(d.chance(0.3), 2, 1)
    aside_m = np.maximum(d.spread(0.2, 1.2) * d.speed_kn * KNOT_M_MIN * ramp_min, 700)
    hold = np.where(ramp_min > d.lasts_min / 2, d.rise(0, ramp_min), d.hold(ramp_min))
    d.shift_m = 1j * d.side() * aside_m * hold
    d.truthful = d.chance(0.9)
    # The engine gives no more for the detour, or else just enough to keep the schedule.
    across = np.gradient(d.shift_m.imag, TICK_MIN, axis=1) / (d.speed_kn * KNOT_M_MIN)
    d.pace = np.sqrt(1 - (across**2).clip(max=0.9) * (d.truthful & d.chance(0.5)))
    d.plain = (d.lasts_min >= TICKS) & (aside_m * hold > 500)


def jump(d: Departure) -> None:
    """The position leaps, and later leaps back or stays."""
    least_m = 600 + d.speed_kn * KNOT_M_MIN
    far_m = least_m * np.where(d.chance(0.75), d.spread(1, 10), d.spread(10, 300))
    d.lasts_min = d.spread(2, LONGEST_MIN)
    back = d.chance(0.7)
    away = (TICKS > 0) & ((d.lasts_min >= TICKS) | ~back)
    d.shift_m = far_m * np.exp(1j * d.uniform(0, 2 * np.pi)) * away
    d.truthful[:] = False
    d.plain = (TICKS <= 4) | (back & (np.abs(TICKS - d.lasts_min - 2) <= 2))


def scatter(d: Departure) -> None:
    d.lasts_min = d.spread(3, LONGEST_MIN)
    d.plain = d.lasts_min >= TICKS
    d.scatter_m = np.where(d.plain, np.maximum(d.spread(250, 5000), 2500 / d.lasts_min), 0)


def false_run(d: Departure) -> None:
    """Positions freeze, lag, run ahead or slide aside, while speed and course carry on."""
    frozen = d.chance(0.45)
    slide = d.speed_kn * KNOT_M_MIN * d.uniform(0.5, 1.5) * np.exp(1j * d.uniform(0, 2 * np.pi))
    d.pace = 1 - (frozen & d.plain).astype(np.float32)
    d.shift_m = ~frozen * slide * np.minimum(TICKS, d.lasts_min)
    d.truthful[:] = False


def any_pace(d: Departure) -> None:
    curve = d.curve(1.2)
    faster, slower = np.maximum(d.spread(0.5, 2), 4 / d.speed_kn), d.uniform(0.5, 1.15)
    d.pace = (1 + curve * np.where(curve > 0, faster, slower)).clip(0)
    d.plain &= _lately(np.abs(d.pace - 1), 3) > 0.4


def any_heading(d: Departure) -> None:
    d.veer_deg = d.curve(1.0) * d.spread(40, 300)
    d.plain &= _lately(d.veer_deg, 9) + _lately(-d.veer_deg, 9) > 35
    d.slow_in_turns()


def any_offset(d: Departure) -> None:
    curve = d.curve(9)
    steepest = np.abs(np.gradient(curve, TICK_MIN, axis=1)).max(axis=1, keepdims=True)
    aside_m = curve * np.minimum(d.spread(800, 5000), 1.2 * d.speed_kn * KNOT_M_MIN / steepest)
    d.shift_m, d.truthful = 1j * aside_m, d.chance(0.8)
    d.plain &= np.abs(aside_m) > 600


def _lately(curves: Floats, minutes: float) -> Floats:
    """The highest value of the last minutes."""
    half = round(minutes / TICK_MIN / 2)
    return maximum_filter1d(curves, 2 * half + 1, axis=1, mode="nearest", origin=half)


def harmless(d: Departure) -> None:
    """What a careful master does, so that the mere fact of a change is no sign."""
    d.pace = 1 + d.hold(d.spread(1, 12), 0.5) * d.uniform(-0.25, 0.22) * d.chance(0.6)
    d.veer_deg = d.hold(d.spread(1, 10), 0.8) * d.uniform(-1, 1) ** 3 * 14 * d.chance(0.4)
    d.veer_deg *= np.minimum(1, 8 / d.lasts_min)
    d.shift_m = 1j * d.hold(d.uniform(4, 18)) * d.uniform(-1, 1) * d.spread(30, 300) * d.chance(0.5)


@dataclass(frozen=True)
class Family:
    draw: Callable[[Departure], None]
    kind: Kind
    weight: float = 1.0
    needs_lane: bool = False
    least_plain_steps: int = 7  # a window that only grazes the departure has no sure label
    # Random curves that follow no manoeuvre. Against them the network learns the bounds of real traffic
    # itself, which is what carries over to incidents that no family foresees.
    formless: bool = False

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
    Family(jump, Kind.POSITION, 0.6, least_plain_steps=4),
    Family(scatter, Kind.POSITION, 0.2, least_plain_steps=4),
    Family(false_run, Kind.POSITION, 0.3),
    Family(any_pace, Kind.SPEED, 1.6, formless=True),
    Family(any_heading, Kind.COURSE, 0.9, formless=True),
    Family(any_offset, Kind.POSITION, 1.2, needs_lane=True, formless=True),
    Family(harmless, Kind.NORMAL, 2.2),
)
