"""The settings of the imitation monitor. docs/running.md describes them."""

from typing import Literal

from pydantic import Field

from wakewatch.models.settings import Section


class ImitationSettings(Section):
    false_suspicion: float = Field(0.005, gt=0, le=0.2)
    preset: Literal["default", "paper"] = "default"
    evidence_hours: int = Field(72, ge=1, le=24 * 90)
    population: int = Field(6, ge=2, le=1000)
    generations: int = Field(3, ge=1, le=1000)
