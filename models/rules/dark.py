"""Going dark: a vessel under way falls silent, while others are heard all along its way ahead."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, METRES_PER_DEGREE, moved, offset_m
from wakewatch.models.ais.tracks import Reports, Tracks
from wakewatch.models.alerts import Alert, time_of
from wakewatch.models.columns import Columns, Floats, Ints, run_starts
from wakewatch.models.rules.kinds import Rule

SILENT_MIN = 60
# Before it, the vessel was on passage and well heard. One that slows may be berthing, and switching off.
BEFORE_MIN, LEAST_KN, LONGEST_GAP_S = 20, 5.0, 200.0
AHEAD_MIN = np.array([0, 5, 10, 15, 20])
NEAR_M, LEAST_WITNESSES = 3000.0, 2
# Someone this near is heard in each part of the silence, or else a receiver may be down.
RECEIVER_M, PARTS = 10_000.0, 4


@dataclass(frozen=True)
class LastReports(Columns):
    mmsi: Ints
    minute: Ints
    lon: Floats
    lat: Floats
    speed_kn: Floats
    course_deg: Floats


def last_reports(tracks: Tracks, reports: Reports) -> LastReports:
    """The last steps of passages after which the vessel has not been heard for an hour, or not yet."""
    rows = np.flatnonzero(np.roll(tracks.first, -1) & (tracks.speed_kn > LEAST_KN))
    rows = rows[rows >= BEFORE_MIN]
    before = tracks[rows[:, None] - np.arange(BEFORE_MIN)]
    steady = (
        ~before.first & (before.speed_kn > LEAST_KN) & (before.gap_s <= LONGEST_GAP_S) & (before.jump_m == 0)
    )
    last = tracks[rows[steady.all(axis=1)]]
    # Even a lone report, which makes no track, breaks the silence.
    later = np.searchsorted(reports.minute_key, last.key + np.array([[1], [SILENT_MIN + 1]]))
    last = last[later[0] == later[1]]
    return LastReports(last.mmsi, last.minute, last.lon, last.lat, last.speed_kn, last.course_deg)


def gone_dark(silent: LastReports, everyone: Reports) -> Iterator[Alert]:
    """`everyone` are all vessels' clean reports in the hour after each, at least."""
    during = (everyone.time_s >= silent.minute.min(initial=2**31 - 1) * 60.0) & (
        everyone.time_s < (silent.minute.max(initial=0) + SILENT_MIN + 1) * 60.0
    )
    heard = everyone[during & run_starts(everyone.minute_key)]
    heard = heard[np.argsort(heard.lat)]
    for n in range(len(silent)):
        mmsi, minute, lon, lat, speed_kn, course_deg = (column[n] for column in silent.arrays().values())
        run_m = speed_kn * KNOT_M_MIN * AHEAD_MIN * np.exp(1j * np.radians(course_deg))
        reach = max(abs(run_m[-1]) + NEAR_M, RECEIVER_M) / METRES_PER_DEGREE
        near = heard[slice(*np.searchsorted(heard.lat, [lat - reach, lat + reach]))]
        after_min = near.time_s / 60 - minute - 1
        near = near[(after_min >= 0) & (after_min < SILENT_MIN) & (near.mmsi != mmsi)]
        apart_m = [
            np.hypot(*offset_m(x, y, near.lon, near.lat))
            for x, y in zip(*moved(lon, lat, run_m.imag, run_m.real), strict=True)
        ]
        parts = np.unique((near.time_s[apart_m[0] < RECEIVER_M] / 60 - minute - 1) * PARTS // SILENT_MIN)
        witnesses = [set(near.mmsi[each < NEAR_M].tolist()) for each in apart_m]
        if len(parts) == PARTS and min(map(len, witnesses)) >= LEAST_WITNESSES:
            others = len(set().union(*witnesses))
            reason = (
                f"fell silent for an hour or more at {speed_kn:.0f} kn on {round(course_deg) % 360:03}°, "
                f"while {others} other vessels were heard along its way"
            )
            span = time_of(minute), time_of(minute + SILENT_MIN), time_of(minute)
            yield Alert(int(mmsi), Rule.DARK.value, *span, 0.8 - 0.5 / others, float(lon), float(lat), reason)
