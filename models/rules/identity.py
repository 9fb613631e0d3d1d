"""The rules on who a vessel says it is: a change of type from or to fishing, and one MMSI on two hulls.

Both faults come and go with reception, so findings up to a day apart are one episode.
"""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from wakewatch.models.ais.ships import CLASS_WORDS, ShipClass
from wakewatch.models.alerts import DURATION, Alert
from wakewatch.models.columns import run_starts, vessel_time_key
from wakewatch.models.detector import Rule, RuleInput
from wakewatch.models.episodes import Episodes
from wakewatch.models.rules.segments import finding, segments

HELD_MIN = 10  # a type that is gone by the next static message was a garbled one
NEAR_MIN = 30  # the alert is placed at the vessel's first step within this time
LEAST_HOPS, HOPS_WITHIN_MIN = 8, 30
APART_M, STEADY_SHARE = 3000.0, 0.25  # two hulls keep their distance, where a bad receiver scatters


class TypeChange(Rule):
    name = "type_change"
    episodes = Episodes(gap=timedelta(days=1), runs_on=timedelta(days=1))

    def find(self, given: RuleInput) -> Iterator[Alert]:
        declared, tracks = given.history.declarations, given.history.tracks
        types = declared[run_starts(declared.mmsi, declared.ship_class)]
        is_first = run_starts(types.mmsi)
        types = types[is_first | np.roll(is_first, -1) | (np.diff(types.time_s, append=0) >= HELD_MIN * 60)]
        changed = np.diff(types.ship_class == ShipClass.FISHING, prepend=False) & ~run_starts(types.mmsi)
        for n in np.flatnonzero(changed):
            key = vessel_time_key(types.mmsi[n : n + 1], types.time_s[n : n + 1] // 60)[0]
            row = int(np.searchsorted(tracks.key, key))
            if row < len(tracks) and tracks.key[row] - key <= NEAR_MIN:
                before, after = (CLASS_WORDS[each] for each in types.ship_class[n - 1 : n + 1])
                hides = before == ShipClass.FISHING.word  # which is worse than the change back
                reason = f"Changed its declared type from {before} to {after}"
                yield finding(
                    self.name, tracks[row : row + 1], 0.8 if hides else 0.7, reason, magnitude=hides
                )


class SharedMmsi(Rule):
    name = "shared_mmsi"
    episodes = Episodes(gap=timedelta(days=1), runs_on=timedelta(days=7))

    def find(self, given: RuleInput) -> Iterator[Alert]:
        tracks = given.history.tracks
        for hops in segments(tracks, tracks.jump_m > APART_M, LEAST_HOPS, HOPS_WITHIN_MIN):
            apart_m = float(np.median(hops.jump_m))
            if len(hops) > 3 and np.median(np.abs(np.diff(hops.jump_m))) < STEADY_SHARE * apart_m:
                reason = (
                    f"Two vessels seem to share this MMSI: for {DURATION} it hopped between places "
                    f"{apart_m / 1000:,.0f} km apart"
                )
                yield finding(self.name, hops, 0.7 + len(hops) / 400, reason, magnitude=apart_m)
