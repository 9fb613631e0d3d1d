"""Writes the reason for an anomaly alert: what the vessel did, and what other vessels do at that place."""

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m, wrap
from wakewatch.models.ais.lanes import CELL_M, Usual
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.alerts import DURATION
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.columns import Floats

ENOUGH_PASSAGES = 1.5  # of other vessels, to say what is usual at a place
# A minute's move that differs from the reported one by this much, and by half of it, is a false position.
MISMATCH_M = 150.0
STOPPED_KN, TURNED_ROUND_DEG = 1.0, 150.0
AXES = "north and south", "north-east and south-west", "east and west", "north-west and south-east"


def explain(kind: Kind | None, odd: Tracks, before: Tracks, usual: Floats) -> str:
    """`before` are the steps up to and with the first odd one. `usual` is the traffic at the odd steps.

    The kind is None where only the surprise passed its threshold.
    """
    if kind in (Kind.POSITION, None) and (false := false_position(odd, before)):
        return false
    if kind is None:
        turn_deg = np.abs(wrap(np.diff(odd.course_deg, prepend=before.course_deg[-2:][0]))).max()
        motion = f"{_span(odd.speed_kn.min(), odd.speed_kn.max())}, turning up to {turn_deg:.0f}° a minute"
        return f"Changed speed or course unexpectedly for {DURATION} ({motion})"
    if kind == Kind.POSITION:
        return _off_lane(odd, before, usual)
    did = _speed(odd, before) if kind == Kind.SPEED else _course(odd, before)
    enough = np.median(usual[:, :, Usual.MOVING], axis=0) >= ENOUGH_PASSAGES
    if not enough.any():
        return f"{did}, in water with little traffic"
    traffic = usual[:, enough.argmax()]  # in the smallest cells that have enough
    traffic = traffic[traffic[:, Usual.MOVING] > 0]
    if kind == Kind.COURSE:
        return f"{did}, where traffic runs {AXES[round(float(traffic[0, Usual.AXIS_DEG]) / 45) % 4]}"
    mean, spread = np.median(traffic[:, [Usual.LOG_SPEED, Usual.LOG_SPEED_SPREAD]], axis=0)
    return f"{did}, where other vessels make {_span(np.expm1(mean - spread), np.expm1(mean + spread))}"


def _knots(speed_kn: float) -> str:
    return f"{speed_kn:.1f}" if speed_kn < 4 else f"{speed_kn:.0f}"


def _span(low_kn: float, high_kn: float) -> str:
    return "-".join(dict.fromkeys([_knots(max(low_kn, 0)), _knots(high_kn)])) + " kn"


def _length(metres: float) -> str:
    return f"{metres / 1000:,.1f} km" if metres >= 950 else f"{round(metres, -1):.0f} m"


def _speed(odd: Tracks, before: Tracks) -> str:
    low, middle, high = np.quantile(odd.speed_kn, [0.2, 0.5, 0.8])
    speed = _span(low, high) if high - low > 2 else _span(middle, middle)
    # A vessel that stays stopped is watched for half an hour only.
    lasted = DURATION if odd.under_way[-1] else f"at least {DURATION}"
    earlier_kn = float(np.median(before.speed_kn[:5]))
    if abs(np.log1p(earlier_kn) - np.log1p(middle)) <= 0.2:
        return f"Made {speed} for {lasted}"
    if high < STOPPED_KN < earlier_kn:
        return f"Stopped for {lasted} after making {_knots(earlier_kn)} kn"
    changed = "Slowed" if middle < earlier_kn else "Sped up"
    return f"{changed} from {_knots(earlier_kn)} kn to {speed} for {lasted}"


def _course(odd: Tracks, before: Tracks) -> str:
    turns = wrap(np.diff(np.concatenate([before.course_deg[-5:], odd.course_deg])))
    turned = np.cumsum(turns)
    if np.ptp(turned) > 300:
        return f"Went in circles for {DURATION}"
    if np.abs(turns).sum() > 3 * np.ptp(turned):
        return f"Zigzagged for {DURATION}, with swings of up to {np.ptp(turned):.0f}°"
    held, widest = float(before.course_deg[-5:][0]), float(turned[np.abs(turned).argmax()])
    way = "round" if abs(widest) >= TURNED_ROUND_DEG else "to starboard" if widest > 0 else "to port"
    return f"Turned {way} from course {round(held) % 360:03}° to {round(held + widest) % 360:03}°"


def false_position(odd: Tracks, before: Tracks) -> str | None:
    steps = Tracks.join([before[-5:-1], odd])
    if steps.jump_m.any():
        return f"Its position jumped {_length(steps.jump_m.max())} between two reports"
    east, north = offset_m(steps.lon[:-1], steps.lat[:-1], steps.lon[1:], steps.lat[1:])
    reported_m = steps.speed_kn * KNOT_M_MIN * np.exp(1j * np.radians(steps.course_deg))
    reported_m = (reported_m[1:] + reported_m[:-1]) / 2
    mismatch_m = np.abs(north + 1j * east - reported_m) * ~steps.first[1:]
    if (mismatch_m > np.maximum(MISMATCH_M, np.abs(reported_m) / 2)).any():
        return (
            f"Its positions did not match its reported speed and course for {DURATION} "
            f"(off by up to {_length(mismatch_m.max())} a minute)"
        )
    return None


def _off_lane(odd: Tracks, before: Tracks, usual: Floats) -> str:
    # The smallest cell with any passage in it gives the distance to the nearest one.
    seen = usual[:, :, Usual.MOVING] > 0
    aside_m = usual[np.arange(len(usual)), seen.argmax(axis=1), Usual.ASIDE_M]
    others = f"and was {_length(aside_m.max())} from the nearest track of other vessels"
    if not seen.any(axis=1).all():
        others = f"where no other vessels pass within {CELL_M[-1] / 1000:.0f} km"
    course = np.radians(before.course_deg[-5:][0])
    east, north = offset_m(before.lon[-1], before.lat[-1], odd.lon, odd.lat)
    off_line_m = np.abs(east * np.cos(course) - north * np.sin(course)).max()
    return f"Went up to {_length(off_line_m)} off its route for {DURATION}, {others}"
