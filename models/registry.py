"""Every detector. Planning, scoring, training, health, the settings and the command line go by this list."""

from typing import Any

from wakewatch.models.anomaly.detector import AnomalyDetector
from wakewatch.models.detector import Detector, LearnedDetector, Rule
from wakewatch.models.imitation.detector import ImitationDetector
from wakewatch.models.rules import dark, identity, in_zones, jumps

_ALL: list[Detector] = [
    AnomalyDetector(),
    ImitationDetector(),
    in_zones.SpeedLimit(),
    in_zones.NoEntry(),
    in_zones.ClosureFishing(),
    identity.TypeChange(),
    identity.SharedMmsi(),
    dark.GoneDark(),
    jumps.JumpAcrossGap(),
]

DETECTORS = {each.name: each for each in _ALL}
LEARNED: dict[str, LearnedDetector[Any, Any]] = {
    each.name: each for each in _ALL if isinstance(each, LearnedDetector)
}
RULES = {each.name: each for each in _ALL if isinstance(each, Rule)}
KINDS = tuple(dict.fromkeys(kind for each in _ALL for kind in each.kinds))
