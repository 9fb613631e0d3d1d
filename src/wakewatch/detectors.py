"""The two detectors, each with models, verdicts and progress of its own."""

from enum import StrEnum


class Detector(StrEnum):
    ANOMALY = "anomaly"
    IMITATION = "imitation"
