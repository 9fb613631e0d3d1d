"""Turns a vessel's true motion into AIS reports, with the noise, losses and repeats of real reception."""

import numpy as np
from numpy.random import Generator

from wakewatch.models.ais.geometry import KNOT_M_S, METRES_PER_DEGREE
from wakewatch.simulator.motion import HOUR_S, TICK_S, Floats, Track, Vectors

# Mid-Atlantic, a thousand kilometres from any real port.
HARBOUR_LON, HARBOUR_LAT = -42.0, 34.0
COG_NOT_AVAILABLE, HEADING_NOT_AVAILABLE = 360, 511
REST_KN, REST_INTERVAL_S = 0.5, 180
LOST_SHARE, REPEATED_SHARE = 0.04, 0.003
HOURS_BETWEEN_GAPS = 20
COLUMNS = ("time_s", "lon", "lat", "sog", "cog", "heading")


def received_reports(rng: Generator, tracks: list[Track], end_s: int, *, gaps: bool) -> Floats:
    """One vessel's reports from time 0 to `end_s`, a row each, in the order of `COLUMNS`."""
    interval_s = rng.uniform(10, 30) if rng.random() < 0.06 else rng.uniform(55, 70)
    time_s, place_m, velocity_mps, bow_rad = (
        np.concatenate(part)
        for part in zip(*(_sample(rng, track, interval_s) for track in tracks), strict=True)
    )
    count = len(time_s)
    place_m += rng.uniform(2, 6) * (rng.standard_normal(count) + 1j * rng.standard_normal(count))
    noise_mps = 0.02 + rng.uniform(0.004, 0.012) * np.abs(velocity_mps)
    velocity_mps += noise_mps * (rng.standard_normal(count) + 1j * rng.standard_normal(count))

    lat = HARBOUR_LAT + place_m.imag / METRES_PER_DEGREE
    lon = HARBOUR_LON + place_m.real / METRES_PER_DEGREE / np.cos(np.radians(lat))
    sog = np.abs(velocity_mps) / KNOT_M_S
    cog = np.round((90 - np.angle(velocity_mps, deg=True)) * 10) % 3600 / 10
    heading = np.round(90 - np.degrees(bow_rad) + rng.normal(rng.normal(0, 1.5), 0.6, count)) % 360
    if rng.random() < 0.3:
        cog[sog < REST_KN] = COG_NOT_AVAILABLE
    cog[rng.random(count) < 0.003] = COG_NOT_AVAILABLE
    if rng.random() < 0.35:
        heading[:] = HEADING_NOT_AVAILABLE

    heard = (time_s >= 0) & (time_s < end_s) & (rng.random(count) > LOST_SHARE)
    for gap_s in rng.uniform(0, end_s, rng.poisson(end_s / HOUR_S / HOURS_BETWEEN_GAPS) if gaps else 0):
        heard &= (time_s < gap_s) | (time_s > gap_s + rng.uniform(5, 30) * 60)
    reports = np.column_stack([time_s, lon.round(5), lat.round(5), sog.round(1), cog, heading])
    return reports.repeat(heard * (1 + (rng.random(count) < REPEATED_SHARE)), axis=0)


def _sample(rng: Generator, track: Track, interval_s: float) -> tuple[Floats, Vectors, Vectors, Floats]:
    """Time, place, velocity and bow at each moment when a report is sent."""
    at_rest = np.abs(track.velocity_mps) < REST_KN * KNOT_M_S
    reports_due = np.where(at_rest, TICK_S / REST_INTERVAL_S, TICK_S / interval_s).cumsum()
    sent = rng.uniform(0.85, 1.15, int(reports_due[-1])).cumsum()
    tick = np.searchsorted(reports_due, sent[sent < reports_due[-1]])
    late_s = rng.integers(-4, 5, len(tick))
    velocity_mps = track.velocity_mps[tick]
    time_s = np.round(track.start_s) + tick * TICK_S + late_s
    return time_s, track.place_m[tick] + velocity_mps * late_s, velocity_mps, track.bow_rad[tick]
