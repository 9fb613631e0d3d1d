"""A change of type from or to fishing, and one MMSI on two hulls."""

from collections.abc import Iterator

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import CLASS_WORDS, ShipClass
from wakewatch.models.alerts import Alert
from wakewatch.models.anomaly.episodes import DURATION
from wakewatch.models.columns import run_starts, vessel_time_key
from wakewatch.models.rules.kinds import Rule
from wakewatch.models.rules.spells import finding, spells, sustained

HELD_MIN = 10  # a type that is gone by the next static message was a garbled one
NEAR_MIN = 30  # the alert is placed at the vessel's first step within this time
LEAST_HOPS, HOPS_WITHIN_MIN = 8, 30
APART_M, STEADY = 3000.0, 0.25  # two hulls keep their distance, where a bad receiver scatters


def type_changes(history: History) -> Iterator[Alert]:
    declared, tracks = history.declarations, history.tracks
    runs = declared[run_starts(declared.mmsi, declared.ship_class)]
    ends = np.roll(run_starts(runs.mmsi), -1)
    runs = runs[run_starts(runs.mmsi) | ends | (np.diff(runs.time_s, append=0) >= HELD_MIN * 60)]
    changed = np.diff(runs.ship_class == ShipClass.FISHING, prepend=False) & ~run_starts(runs.mmsi)
    for n in np.flatnonzero(changed):
        key = vessel_time_key(runs.mmsi[n : n + 1], runs.time_s[n : n + 1] // 60)[0]
        row = int(np.searchsorted(tracks.key, key))
        if row < len(tracks) and tracks.key[row] - key <= NEAR_MIN:
            before, after = (CLASS_WORDS[each] for each in runs.ship_class[n - 1 : n + 1])
            hides = before == ShipClass.FISHING.word  # which is worse than the change back
            reason = f"changed its declared type from {before} to {after}"
            yield finding(
                Rule.TYPE_CHANGE, tracks[row : row + 1], 0, 0.8 if hides else 0.7, reason, None, float(hides)
            )


def shared_mmsis(history: History) -> Iterator[Alert]:
    tracks = history.tracks
    for spell in spells(tracks, sustained(tracks, tracks.jump_m > APART_M, LEAST_HOPS, HOPS_WITHIN_MIN)):
        apart_m = float(np.median(spell.jump_m))
        if len(spell) > 3 and np.median(np.abs(np.diff(spell.jump_m))) < STEADY * apart_m:
            reason = (
                f"two hulls seem to share the MMSI: for {DURATION} it hopped between places "
                f"{apart_m / 1000:,.0f} km apart"
            )
            yield finding(Rule.SHARED_MMSI, spell, 0, 0.7 + len(spell) / 400, reason, None, apart_m)
