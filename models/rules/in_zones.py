"""Over a speed limit, inside a no-entry area, fishing in a closure."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.zones import Zone, ZoneKind
from wakewatch.models.alerts import Alert
from wakewatch.models.anomaly.episodes import DURATION
from wakewatch.models.rules.kinds import Rule
from wakewatch.models.rules.spells import finding, spells, sustained

SPEED_MARGIN_KN, SPEEDING_MIN = 1.0, 3  # the limit is through the water, and AIS gives speed over the ground
INSIDE_MIN = 2  # one fix may stray over the line
WORKING_KN = 0.8, 5.5  # towing, hauling or setting gear. A vessel that only crosses is faster
WORKING_MIN, WORKING_WITHIN_MIN = 25, 30


def speeding(history: History, zones: Sequence[Zone], time_zone: ZoneInfo) -> Iterator[Alert]:
    for zone in zones:
        if limit := zone.speed_limit_kn:
            steps = _steps_in(zone, history, time_zone)
            over = steps.speed_kn > limit + SPEED_MARGIN_KN
            for spell in spells(steps, sustained(steps, over, SPEEDING_MIN, SPEEDING_MIN)):
                top_kn, fastest = float(spell.speed_kn.max()), int(spell.speed_kn.argmax())
                reason = (
                    f"up to {top_kn:.1f} kn for {DURATION} in {zone.name}, where the limit is {limit:g} kn"
                )
                score = 1 - limit / top_kn / 2
                yield finding(Rule.SPEED_LIMIT, spell, fastest, score, reason, zone.name, top_kn)


def entries(history: History, zones: Sequence[Zone], time_zone: ZoneInfo) -> Iterator[Alert]:
    for zone in zones:
        if zone.kind == ZoneKind.NO_ENTRY:
            steps = _steps_in(zone, history, time_zone)
            reason = f"for {DURATION} inside the no-entry area {zone.name}"
            inside = sustained(steps, np.ones(len(steps), np.bool_), INSIDE_MIN, INSIDE_MIN)
            for spell in spells(steps, inside):
                yield finding(Rule.NO_ENTRY, spell, 0, 0.9, reason, zone.name)


def fishing_in_closures(history: History, zones: Sequence[Zone], time_zone: ZoneInfo) -> Iterator[Alert]:
    for zone in zones:
        if zone.kind == ZoneKind.CLOSURE:
            steps = _steps_in(zone, history, time_zone)
            marks = steps.minute // 10 * 10  # the times at which a late change of type is noticed
            working = history.declarations.at(steps.mmsi, marks) == ShipClass.FISHING
            working &= (steps.speed_kn > WORKING_KN[0]) & (steps.speed_kn < WORKING_KN[1])
            for spell in spells(steps, sustained(steps, working, WORKING_MIN, WORKING_WITHIN_MIN)):
                reason = (
                    f"a fishing vessel at a working speed of {np.median(spell.speed_kn):.1f} kn for "
                    f"{DURATION} in the closure {zone.name}"
                )
                yield finding(
                    Rule.CLOSURE_FISHING, spell, len(spell) // 2, 0.8 + len(spell) / 400, reason, zone.name
                )


def _steps_in(zone: Zone, history: History, time_zone: ZoneInfo) -> Tracks:
    tracks = history.tracks
    return tracks[zone.contains(tracks, time_zone) & (tracks.jump_m == 0)]
