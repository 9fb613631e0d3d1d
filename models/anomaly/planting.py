"""Plants synthetic anomalies in copies of real reports, which then become tracks like any others."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wakewatch.models.ais.geometry import KNOT_M_MIN, moved, offset_m, wrap
from wakewatch.models.ais.lanes import Lanes, Usual
from wakewatch.models.ais.tracks import Reports, Tracks, clean
from wakewatch.models.anomaly.kinds import STEP_CONTEXT_MIN, STEPS
from wakewatch.models.anomaly.manoeuvres import AFTER_MIN, TICK_MIN, TICKS, Family, SyntheticAnomaly
from wakewatch.models.columns import Columns, Complexes, Flags, Floats, Ints, ranges, vessel_time_key

# Anomalies begin on passage: after and before a period at a fairly even speed. Anywhere else a stop or a
# turn could be ordinary work, and the label would be a guess.
STEADY_BEFORE_MIN, STEADY_AFTER_MIN = 12, 20
LEAST_SPEED_KN, EVEN_SPEED = 4.0, 0.7
LANE_PASSAGES = 2.0
OUTSIDE_LANE_WEIGHT = 0.15
PATH_BEFORE_MIN, PATH_AFTER_MIN = 50, 110  # the real path that a faster or returning vessel may need
LEAD_MIN = STEPS + STEP_CONTEXT_MIN


@dataclass(frozen=True)
class Sites(Columns):
    """Steps at which an anomaly may begin."""

    row: Ints
    in_lane: Flags
    weight: Floats


@dataclass(frozen=True)
class Planted:
    """Stretches of changed reports. The MMSI of each is its number among the cases."""

    reports: Reports
    source_mmsi: Ints
    onset_minute: Ints
    label_mask: Flags  # [case, minute from the onset]

    def labelled_steps(self, tracks: Tracks) -> Flags:
        """Which steps of these reports' tracks are labelled abnormal."""
        since_min = tracks.minute - self.onset_minute[tracks.mmsi]
        return self.label_mask[tracks.mmsi, np.clip(since_min, 0, self.label_mask.shape[1] - 1)]


def find_sites(tracks: Tracks, lanes: Lanes) -> Sites:
    span = STEADY_BEFORE_MIN + STEADY_AFTER_MIN + 1
    rows = np.flatnonzero(tracks.speed_kn > LEAST_SPEED_KN)[::3]
    rows = rows[(rows >= STEADY_BEFORE_MIN) & (rows < len(tracks) - STEADY_AFTER_MIN)]
    if not len(rows):
        return Sites(rows, np.zeros(0, np.bool_), np.zeros(0))
    broken = tracks.first | (tracks.jump_m > 0)
    rows = rows[~sliding_window_view(broken, span)[rows - STEADY_BEFORE_MIN].any(axis=1)]
    speed = sliding_window_view(tracks.speed_kn, span)[rows - STEADY_BEFORE_MIN]
    rows = rows[speed.min(axis=1) > np.maximum(LEAST_SPEED_KN, EVEN_SPEED * speed.max(axis=1))]
    steps = tracks[rows]
    aligned = []
    for each in (steps, tracks[rows + STEADY_AFTER_MIN]):
        usual = lanes.near(each, each.mmsi, np.zeros(len(rows), np.int8)).usual[:, 1]
        aligned.append(usual[:, Usual.ALONG] + usual[:, Usual.AGAINST])
    in_lane = np.minimum(*aligned) > LANE_PASSAGES
    return Sites(rows, in_lane, np.where(in_lane, 1, OUTSIDE_LANE_WEIGHT))


def draw_sites(sites: Sites, family: Family, count: int, rng: np.random.Generator) -> Ints:
    weight = sites.weight * (sites.in_lane | (not family.needs_lane))
    return rng.choice(sites.row, count, p=weight / weight.sum()) if weight.any() else sites.row[:0]


def plant(reports: Reports, tracks: Tracks, rows: Ints, family: Family, rng: np.random.Generator) -> Planted:
    """One case of the family at each row of the tracks, which were built from these clean reports."""
    a = SyntheticAnomaly(tracks.speed_kn[rows], rng)
    family.draw(a)
    onset = tracks[rows]
    path = _Path(tracks, rows)

    # Positions and velocities are complex: north + i east, so that an angle is a course.
    progress_min = (np.cumsum(a.pace, axis=1) - a.pace[:, :1]) * TICK_MIN
    turned = np.exp(1j * np.radians(a.veer_deg))
    position = _at(path.position_m, progress_min + PATH_BEFORE_MIN)
    position = np.cumsum(np.diff(position, axis=1, prepend=0) * turned, axis=1)
    shift_m = a.shift_m * np.exp(1j * np.radians(onset.course_deg))[:, None]
    position += shift_m
    velocity = _at(path.velocity_kn, progress_min + PATH_BEFORE_MIN) * a.pace * turned
    velocity += np.gradient(shift_m, TICK_MIN, axis=1) / KNOT_M_MIN
    on_path = (progress_min >= -path.before_min[:, None]) & (progress_min <= path.after_min[:, None])
    known_min = np.minimum(np.logical_and.accumulate(on_path, axis=1).sum(axis=1) * TICK_MIN, path.after_min)
    end_min = np.minimum(known_min - TICK_MIN, a.lasts_min[:, 0] + AFTER_MIN)

    real, case = _stretches(reports, onset, end_min, rng)
    minutes = real.time_s / 60 - onset.minute[case]
    late = np.flatnonzero(minutes > 0)
    case, minutes, was = case[late], minutes[late], real[late]
    tick = minutes / TICK_MIN

    # Each report keeps its own error about the smooth track, more or less of it, and gains a little.
    def noise(size: Floats) -> Floats:
        return size * (rng.standard_normal(len(case)) + 1j * rng.standard_normal(len(case)))

    east, north = offset_m(onset.lon[case], onset.lat[case], was.lon, was.lat)
    kept = a.uniform(-0.3, 2).clip(0)[case, 0] * np.minimum(np.abs(_at(a.pace, tick, case)), 1)
    error_m = north + 1j * east - _at(path.position_m, minutes + PATH_BEFORE_MIN, case)
    nearest_tick = np.ceil(tick).astype(np.intp)
    fix = _at(position - shift_m, tick, case) + kept * error_m * _at(turned, tick, case)
    fix += np.where(a.truthful[case, 0], _at(shift_m, tick, case), shift_m[case, nearest_tick])
    fix += noise(a.log_uniform(0.3, 15)[case, 0] + a.scatter_m[case, nearest_tick])
    real.lon[late], real.lat[late] = moved(onset.lon[case], onset.lat[case], fix.imag, fix.real)

    error_kn = was.sog * np.exp(1j * np.radians(was.cog))
    error_kn -= _at(path.velocity_kn, minutes + PATH_BEFORE_MIN, case)
    motion = (
        _at(velocity, tick, case) + np.nan_to_num(kept * error_kn) + noise(a.log_uniform(0.01, 0.2)[case, 0])
    )
    truthful = a.truthful[case, 0]
    real.sog[late] = np.where(truthful & ~np.isnan(was.sog), np.abs(motion).round(1), was.sog)
    real.cog[late] = np.where(truthful & ~np.isnan(was.cog), np.angle(motion, deg=True) % 360, was.cog)
    return Planted(
        clean(real), onset.mmsi, onset.minute, a.label_mask[:, :: round(1 / TICK_MIN)] & (TICKS[::4] > 0)
    )


class _Path:
    """The real track round each onset, a column a minute, held at its ends."""

    def __init__(self, tracks: Tracks, rows: Ints) -> None:
        starts = np.append(np.flatnonzero(tracks.first | (tracks.jump_m > 0)), len(tracks))
        track = np.searchsorted(starts, rows, side="right")
        self.before_min = np.minimum(rows - starts[track - 1], PATH_BEFORE_MIN)
        self.after_min = np.minimum(starts[track] - 1 - rows, PATH_AFTER_MIN)
        offsets = np.arange(-PATH_BEFORE_MIN, PATH_AFTER_MIN + 1)
        steps = tracks[rows[:, None] + np.clip(offsets, -self.before_min[:, None], self.after_min[:, None])]
        east, north = offset_m(tracks.lon[rows, None], tracks.lat[rows, None], steps.lon, steps.lat)
        self.position_m = (north + 1j * east).astype(np.complex64)
        self.velocity_kn = steps.speed_kn * np.exp(1j * np.radians(wrap(steps.course_deg)))


def _at(curves: Complexes, column: Floats, case: Ints | None = None) -> Complexes:
    """Each case's curve at a fractional column."""
    row = np.arange(len(curves))[:, None] if case is None else case
    column = np.clip(column, 0, curves.shape[1] - 1)
    left = np.minimum(column.astype(np.intp), curves.shape[1] - 2)
    value = curves[row, left]
    return value + (column - left).astype(np.float32) * (curves[row, left + 1] - value)


def _stretches(
    reports: Reports, onset: Tracks, end_min: Floats, rng: np.random.Generator
) -> tuple[Reports, Ints]:
    """A copy of the reports round each onset, under the case's number."""
    key = vessel_time_key(reports.mmsi, reports.time_s.astype(np.int64))
    onset_key = vessel_time_key(onset.mmsi, onset.minute.astype(np.int64) * 60)
    first = np.searchsorted(key, onset_key - LEAD_MIN * 60)
    rows, case = ranges(first, np.searchsorted(key, onset_key + (end_min * 60).astype(np.int64)) - first)
    stretches = reports[rows]
    stretches.mmsi[:] = case
    return stretches, case
