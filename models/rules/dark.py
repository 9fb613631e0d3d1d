"""Going dark: a vessel under way falls silent, while others are heard all along its way ahead."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, METRES_PER_DEGREE, moved, offset_m
from wakewatch.models.ais.history import History
from wakewatch.models.ais.tracks import Reports, Tracks
from wakewatch.models.alerts import Alert, time_of
from wakewatch.models.columns import run_starts
from wakewatch.models.detector import Context, Rule, RuleInput
from wakewatch.models.episodes import Episodes

SILENT_MIN = 60
# Before it, the vessel was on passage and well heard. One that slows may be berthing, and switching off.
BEFORE_MIN, LEAST_KN, LONGEST_GAP_S = 20, 5.0, 200.0
AHEAD_MIN = np.array([0, 5, 10, 15, 20])
NEAR_M, LEAST_WITNESSES = 3000.0, 2
# Someone this near is heard in each part of the silence, or else a receiver may be down.
RECEIVER_M, PARTS = 10_000.0, 4


class GoneDark(Rule):
    name = "dark"
    context = Context(other_vessels=True)
    episodes = Episodes(gap=timedelta(), runs_on=timedelta())

    def find(self, given: RuleInput) -> Iterator[Alert]:
        last, reports = _steps_before_silence(given.history), given.history.reports
        last = last[(last.minute + SILENT_MIN + 1) * 60.0 <= given.until.timestamp()]
        if not len(last):
            return
        heard = reports[run_starts(reports.minute_key)]
        heard = heard[np.argsort(heard.lat)]
        for n in range(len(last)):
            if others := _count_witnesses(last, n, heard):
                reason = (
                    f"Fell silent for an hour or more at {last.speed_kn[n]:.0f} kn on "
                    f"{round(last.course_deg[n]) % 360:03}°, "
                    f"while {others} other vessels were heard along its way"
                )
                start, end = time_of(last.minute[n]), time_of(last.minute[n] + SILENT_MIN)
                position = float(last.lon[n]), float(last.lat[n])
                yield Alert(
                    int(last.mmsi[n]), self.name, start, end, start, 0.8 - 0.5 / others, *position, reason
                )


def _steps_before_silence(history: History) -> Tracks:
    """The last steps of passages after which the vessel has not been heard for an hour, or not yet."""
    tracks = history.tracks
    rows = np.flatnonzero(np.roll(tracks.first, -1) & (tracks.speed_kn > LEAST_KN))
    rows = rows[rows >= BEFORE_MIN]
    before = tracks[rows[:, None] - np.arange(BEFORE_MIN)]
    steady = (
        ~before.first & (before.speed_kn > LEAST_KN) & (before.gap_s <= LONGEST_GAP_S) & (before.jump_m == 0)
    )
    last = tracks[rows[steady.all(axis=1)]]
    # Even a lone report, which makes no track, breaks the silence.
    later = np.searchsorted(history.reports.minute_key, last.key + np.array([[1], [SILENT_MIN + 1]]))
    return last[later[0] == later[1]]


def _count_witnesses(last: Tracks, n: int, heard: Reports) -> int:
    """The vessels heard on the way ahead of step `n`, or 0 in poor reception. `heard` is by latitude."""
    lon, lat = last.lon[n], last.lat[n]
    run_m = last.speed_kn[n] * KNOT_M_MIN * AHEAD_MIN * np.exp(1j * np.radians(last.course_deg[n]))
    reach_deg = max(abs(run_m[-1]) + NEAR_M, RECEIVER_M) / METRES_PER_DEGREE
    near = heard[slice(*np.searchsorted(heard.lat, [lat - reach_deg, lat + reach_deg]))]
    after_min = near.time_s / 60 - last.minute[n] - 1
    during = (after_min >= 0) & (after_min < SILENT_MIN) & (near.mmsi != last.mmsi[n])
    near, after_min = near[during], after_min[during]
    way_ahead = zip(*moved(lon, lat, run_m.imag, run_m.real), strict=True)
    apart_m = [np.hypot(*offset_m(x, y, near.lon, near.lat)) for x, y in way_ahead]
    parts_heard = np.unique(after_min[apart_m[0] < RECEIVER_M] * PARTS // SILENT_MIN)
    witnesses = [set(near.mmsi[each < NEAR_M].tolist()) for each in apart_m]
    is_good = len(parts_heard) == PARTS and min(map(len, witnesses)) >= LEAST_WITNESSES
    return len(set().union(*witnesses)) if is_good else 0
