"""The rules of the bureau's zones: speed limits, no-entry areas and fishing closures."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.zones import Zone, ZoneKind
from wakewatch.models.alerts import DURATION, Alert
from wakewatch.models.detector import Rule, RuleInput
from wakewatch.models.episodes import Episodes
from wakewatch.models.rules.segments import finding, segments

SPEED_MARGIN_KN, SPEEDING_MIN = 1.0, 3  # the limit is through the water, and AIS gives speed over the ground
INSIDE_MIN = 2  # one fix may stray over the line
WORKING_KN = 0.8, 5.5  # towing, hauling or setting gear. A vessel that only crosses is faster
WORKING_MIN, WORKING_WITHIN_MIN = 25, 30


class SpeedLimit(Rule):
    name = "speed_limit"
    episodes = Episodes(runs_on=timedelta(hours=2), worse_factor=1.5)

    def find(self, given: RuleInput) -> Iterator[Alert]:
        for zone in given.zones:
            if limit := zone.speed_limit_kn:
                steps = _steps_in(zone, given)
                for segment in segments(steps, steps.speed_kn > limit + SPEED_MARGIN_KN, SPEEDING_MIN):
                    top_kn, fastest = float(segment.speed_kn.max()), int(segment.speed_kn.argmax())
                    reason = (
                        f"Made up to {top_kn:.1f} kn for {DURATION} in {zone.name}, "
                        f"where the limit is {limit:g} kn"
                    )
                    yield finding(
                        self.name, segment, 1 - limit / top_kn / 2, reason, fastest, zone.name, top_kn
                    )


class NoEntry(Rule):
    name = "no_entry"

    def find(self, given: RuleInput) -> Iterator[Alert]:
        for zone in given.zones:
            if zone.kind == ZoneKind.NO_ENTRY:
                steps, reason = (
                    _steps_in(zone, given),
                    f"Spent {DURATION} inside the no-entry area {zone.name}",
                )
                for segment in segments(steps, np.ones(len(steps), np.bool_), INSIDE_MIN):
                    yield finding(self.name, segment, 0.9, reason, zone=zone.name)


class ClosureFishing(Rule):
    name = "closure_fishing"
    episodes = Episodes(gap=timedelta(hours=3))

    def find(self, given: RuleInput) -> Iterator[Alert]:
        for zone in given.zones:
            if zone.kind == ZoneKind.CLOSURE:
                steps = _steps_in(zone, given)
                minutes = steps.minute // 10 * 10  # scoring notices a late change of type at these times
                working = given.history.declarations.at(steps.mmsi, minutes) == ShipClass.FISHING
                working &= (steps.speed_kn > WORKING_KN[0]) & (steps.speed_kn < WORKING_KN[1])
                for segment in segments(steps, working, WORKING_MIN, WORKING_WITHIN_MIN):
                    reason = (
                        f"A fishing vessel at a working speed of {np.median(segment.speed_kn):.1f} kn for "
                        f"{DURATION} in the closure {zone.name}"
                    )
                    score = 0.8 + len(segment) / 400
                    yield finding(self.name, segment, score, reason, len(segment) // 2, zone.name)


def _steps_in(zone: Zone, given: RuleInput) -> Tracks:
    tracks = given.history.tracks
    return tracks[zone.contains(tracks, given.time_zone) & (tracks.jump_m == 0)]
