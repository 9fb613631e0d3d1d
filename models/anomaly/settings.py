"""The settings of the anomaly detector. docs/running.md describes them."""

from typing import Literal

from pydantic import Field

from wakewatch.models.settings import Section


class AnomalySettings(Section):
    alerts_per_1000_hours: float = Field(3.0, gt=0, le=200)
    training_minutes: float = Field(15.0, ge=0.1, le=24 * 60)
    population: int = Field(20, ge=2, le=1000)
    generations: int = Field(40, ge=1, le=1000)
    labels: Literal["planted", "thresholds"] = "planted"
