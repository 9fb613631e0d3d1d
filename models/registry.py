"""Every detector. Planning, scoring, training, health, the settings and the command line go by this list."""

from typing import Any

from wakewatch.models.anomaly.detector import AnomalyDetector
from wakewatch.models.detector import Detector, LearnedDetector
from wakewatch.models.imitation.detector import ImitationDetector

_ALL: list[Detector[Any]] = [
    AnomalyDetector(),
    ImitationDetector(),
]

DETECTORS = {each.name: each for each in _ALL}
LEARNED = {each.name: each for each in _ALL if isinstance(each, LearnedDetector)}
