"""Checks on a sample of reports that the source's columns are mapped rightly and have the right units.

Swapped coordinates or speeds in another unit cause no error, but they would make every verdict wrong.
"""

from dataclasses import replace

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_S, offset_m
from wakewatch.models.ais.tracks import UNDER_WAY_KN, Reports, clean
from wakewatch.models.columns import run_starts

LEAST_HOPS, LEAST_VESSELS = 30, 5
HOP_S = 20, 600
# How many of each unit make a knot.
SPEED_UNITS = {"tenths of a knot": 10, "hundredths of a knot": 100, "km/h": 1.852, "m/s": 0.5144}
SPEED_TOLERANCE = 1.3
SWAPPED = "Longitude and latitude look swapped: {}. Exchange them in source.columns, or in a SELECT."


def mapping_problems(sample: Reports) -> list[str]:
    """Takes reports as the source gives them. Each message names a problem and how to mend it."""
    x, y = np.abs(sample.lon), np.abs(sample.lat)
    placed = np.isfinite(x + y) & ((x != 181) | (y != 91)) & (x + y > 0)
    if not placed.any():
        return ["No report has a position. Check source.columns and source.srid."]
    if np.mean((x[placed] <= 90) & (y[placed] > 90) & (y[placed] <= 180)) > 0.2:
        return [SWAPPED.format("many latitudes are beyond 90")]
    if np.mean((x[placed] > 180) | (y[placed] > 90)) > 0.5:
        return [
            f"Positions such as {sample.lon[placed][0]:.12g}, {sample.lat[placed][0]:.12g} are not degrees. "
            "Set source.srid if they are projected, or source.units_per_degree (often 600000 or 1000000)."
        ]
    found = []
    cog = sample.cog[np.isfinite(sample.cog)]
    if len(cog) > LEAST_HOPS and np.mean(cog > 511) > 0.3:
        found.append("Many courses are far above 360. For tenths, set source.units_per_course_degree = 10.")
    elif len(cog) > LEAST_HOPS and 3 < cog.max() < 6.3 and cog.std() > 1:
        found.append("No course is above 6.3. For radians, set source.units_per_course_degree = 0.0174533.")
    vessels = len(np.unique(sample.mmsi))
    if vessels >= LEAST_VESSELS and vessels == len(sample):
        found.append(
            "Each vessel has one report, so the table seems to keep only the latest position. "
            "Tracks need a table that keeps every report."
        )
    return found + _against_positions(sample)


def _against_positions(sample: Reports) -> list[str]:
    # Cleaning would take speeds in small units for not-available codes.
    reports = clean(replace(sample, sog=sample.sog / 1000))
    reports = reports[run_starts(reports.mmsi, reports.time_s // 60)]
    a, b = reports[:-1], reports[1:]
    span_s = b.time_s - a.time_s
    hops = (a.mmsi == b.mmsi) & (span_s > HOP_S[0]) & (span_s < HOP_S[1])
    a, b, span_s = a[hops], b[hops], span_s[hops]
    east, north = offset_m(a.lon, a.lat, b.lon, b.lat)
    made_kn = np.hypot(east, north) / span_s / KNOT_M_S
    steered = (made_kn > UNDER_WAY_KN) & np.isfinite(a.cog)
    if steered.sum() >= LEAST_HOPS:
        as_given, swapped = (
            np.cos(np.arctan2(*moves) - np.radians(a.cog))[steered].mean()
            for moves in ((east, north), offset_m(a.lat, a.lon, b.lat, b.lon))
        )
        if swapped > max(as_given + 0.05, 0.7):
            return [SWAPPED.format("vessels move as their courses say only if they are")]
    timed = (made_kn > UNDER_WAY_KN) & (a.sog > 0)
    if timed.sum() >= LEAST_HOPS:
        ratio = float(np.median(a.sog[timed] * 1000 / made_kn[timed]))
        if abs(np.log(ratio)) > np.log(SPEED_TOLERANCE):
            unit, per_knot = min(SPEED_UNITS.items(), key=lambda each: abs(np.log(each[1] / ratio)))
            return [
                f"Speeds are {ratio:.2f} times what the positions give. If they are in {unit}, "
                f"source.units_per_knot should be {per_knot}."
            ]
    return []
