"""Says what a vessel did and what is usual there, in an officer's words."""

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m, wrap
from wakewatch.models.ais.lanes import CELL_M, Usual
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.anomaly.episodes import DURATION
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.columns import Floats

ENOUGH_PASSAGES = 1.5
# A minute's move that differs from the reported one by this much, and by half of it, is a false position.
MISMATCH_M = 150.0


def explain(kind: Kind | None, odd: Tracks, before: Tracks, usual: Floats) -> str:
    """`before` are the steps up to and with the first odd one; `usual` is the traffic at the odd steps.

    The kind is None for a surprise that the network could not place.
    """
    if kind in (Kind.POSITION, None) and (false := false_position(odd, before)):
        return false
    if kind is None:
        turn_deg = np.abs(wrap(np.diff(odd.course_deg, prepend=before.course_deg[-2:][0]))).max()
        speeds = _span(odd.speed_kn.min(), odd.speed_kn.max())
        return f"moved far from its forecast for {DURATION}: {speeds}, turning up to {turn_deg:.0f}° a minute"
    if kind == Kind.POSITION:
        return _off_lane(odd, before, usual)
    # The closest view that has enough vessels in it.
    enough = np.median(usual[:, :, Usual.MOVING], axis=0) >= ENOUGH_PASSAGES
    traffic = usual[:, enough.argmax()] if enough.any() else None
    if traffic is not None:
        traffic = traffic[traffic[:, Usual.MOVING] > 0]
    return _speed(odd, before, traffic) if kind == Kind.SPEED else _course(odd, before, traffic)


def _knots(speed_kn: float) -> str:
    return f"{speed_kn:.1f}" if speed_kn < 4 else f"{speed_kn:.0f}"


def _span(low_kn: float, high_kn: float) -> str:
    return "-".join(dict.fromkeys([_knots(max(low_kn, 0)), _knots(high_kn)])) + " kn"


def _length(metres: float) -> str:
    return f"{metres / 1000:,.1f} km" if metres >= 950 else f"{round(metres, -1):.0f} m"


def _speed(odd: Tracks, before: Tracks, traffic: Floats | None) -> str:
    low, middle, high = np.quantile(odd.speed_kn, [0.2, 0.5, 0.8])
    observed = _span(low, high) if high - low > 2 else _span(middle, middle)
    # A vessel that stays stopped is watched for half an hour only.
    observed += f" for {'at least ' * bool(not odd.under_way[-1])}{DURATION}"
    earlier_kn = float(np.median(before.speed_kn[:5]))
    earlier = f" ({_knots(earlier_kn)} kn before)" * bool(abs(np.log1p(earlier_kn) - np.log1p(middle)) > 0.2)
    if traffic is None:
        return f"{observed} in water with little traffic{earlier}"
    mean, spread = np.median(traffic[:, [Usual.LOG_SPEED, Usual.LOG_SPEED_SPREAD]], axis=0)
    usual = _span(np.expm1(mean - spread), np.expm1(mean + spread))
    return f"{observed} where traffic makes {usual}{earlier}"


def _course(odd: Tracks, before: Tracks, traffic: Floats | None) -> str:
    held = float(before.course_deg[-5:][0])
    turns = wrap(np.diff(np.concatenate([before.course_deg[-5:], odd.course_deg])))
    swing = np.cumsum(turns)
    widest = float(swing[np.abs(swing).argmax()])
    if np.ptp(swing) > 300:
        observed = f"turned through {np.abs(turns).sum():.0f}°, circling for {DURATION}"
    elif np.abs(turns).sum() > 3 * np.ptp(swing):
        observed = f"swung to and fro across {np.ptp(swing):.0f}° for {DURATION}"
    else:
        observed = (
            f"turned from {round(held) % 360:03}° to {round(held + widest) % 360:03}°, odd for {DURATION}"
        )
    if traffic is None:
        return f"{observed}, in water with little traffic"
    axis = round(float(traffic[0, Usual.AXIS_DEG])) % 180
    turning = np.expm1(np.median(traffic[:, Usual.TURNING]))
    return f"{observed}, where traffic runs {axis:03}°/{axis + 180:03}° and turns {turning:.0f}° a minute"


def false_position(odd: Tracks, before: Tracks) -> str | None:
    steps = Tracks.join([before[-5:-1], odd])
    speed_kn = float(np.median(steps.speed_kn))
    if steps.jump_m.any():
        return f"position jumped {_length(steps.jump_m.max())} between two reports at {_knots(speed_kn)} kn"
    east, north = offset_m(steps.lon[:-1], steps.lat[:-1], steps.lon[1:], steps.lat[1:])
    told_m = steps.speed_kn * KNOT_M_MIN * np.exp(1j * np.radians(steps.course_deg))
    told_m = (told_m[1:] + told_m[:-1]) / 2
    mismatch_m = np.abs(north + 1j * east - told_m) * ~steps.first[1:]
    if (mismatch_m > np.maximum(MISMATCH_M, np.abs(told_m) / 2)).any():
        return (
            f"positions up to {_length(mismatch_m.max())} a minute from where the reported course and "
            f"{_knots(speed_kn)} kn lead, for {DURATION}"
        )
    return None


def _off_lane(odd: Tracks, before: Tracks, usual: Floats) -> str:
    # The closest view with any passage in it gives the distance to the nearest.
    seen = usual[:, :, Usual.MOVING] > 0
    aside_m = usual[np.arange(len(usual)), seen.argmax(axis=1), Usual.ASIDE_M]
    others = f"{_length(aside_m.max())} from the nearest track of other vessels"
    if not seen.any(axis=1).all():
        others = f"with no other tracks within {CELL_M[-1] / 1000:.0f} km"
    course = np.radians(before.course_deg[-5:][0])
    east, north = offset_m(before.lon[-1], before.lat[-1], odd.lon, odd.lat)
    off_line_m = np.abs(east * np.cos(course) - north * np.sin(course)).max()
    return f"up to {_length(off_line_m)} off its earlier line for {DURATION}, {others}"
