"""Over a speed limit, inside a no-entry area, fishing in a closure."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.alerts import Alert
from wakewatch.models.anomaly.episodes import DURATION
from wakewatch.models.history import History
from wakewatch.models.rules.kinds import Rule
from wakewatch.models.rules.spells import finding, spells, sustained
from wakewatch.models.ships import ShipClass
from wakewatch.models.zones import Zone, ZoneKind

SPEED_MARGIN_KN, SPEEDING_MIN = 1.0, 3  # the limit is through the water, and AIS gives speed over the ground
INSIDE_MIN = 2  # one fix may stray over the line
WORKING_KN = 0.8, 5.5  # towing, hauling or setting gear. A vessel that only crosses is faster
WORKING_MIN, WORKING_WITHIN_MIN = 25, 30


def zone_findings(history: History, zones: Sequence[Zone], time_zone: ZoneInfo) -> Iterator[Alert]:
    tracks = history.tracks
    for zone in zones:
        if zone.speed_limit_kn is None and zone.kind not in (ZoneKind.NO_ENTRY, ZoneKind.CLOSURE):
            continue
        steps = tracks[zone.holds(tracks, time_zone) & (tracks.jump_m == 0)]
        if limit := zone.speed_limit_kn:
            over = steps.speed_kn > limit + SPEED_MARGIN_KN
            for spell in spells(steps, sustained(steps, over, SPEEDING_MIN, SPEEDING_MIN)):
                top_kn = float(spell.speed_kn.max())
                reason = (
                    f"up to {top_kn:.1f} kn for {DURATION} in {zone.name}, where the limit is {limit:g} kn"
                )
                yield finding(
                    Rule.SPEED_LIMIT,
                    spell,
                    int(spell.speed_kn.argmax()),
                    1 - limit / top_kn / 2,
                    reason,
                    zone.name,
                )
        if zone.kind == ZoneKind.NO_ENTRY:
            for spell in spells(
                steps, sustained(steps, np.ones(len(steps), np.bool_), INSIDE_MIN, INSIDE_MIN)
            ):
                yield finding(
                    Rule.NO_ENTRY,
                    spell,
                    0,
                    0.9,
                    f"for {DURATION} inside the no-entry area {zone.name}",
                    zone.name,
                )
        if zone.kind == ZoneKind.CLOSURE:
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
