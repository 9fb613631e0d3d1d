"""The imitation monitor, as the registry lists it."""

from __future__ import annotations

from dataclasses import asdict
from itertools import product
from typing import TYPE_CHECKING, Any

from wakewatch.models.detector import Context, LearnedDetector, TrainingJob, TrainingResult
from wakewatch.models.imitation.settings import ImitationSettings

if TYPE_CHECKING:
    from wakewatch.models.ais.history import History
    from wakewatch.models.columns import Floats
    from wakewatch.models.episodes import Episodes
    from wakewatch.models.genetic import Genome
    from wakewatch.models.imitation.model import ImitationModel
    from wakewatch.models.packing import Files
    from wakewatch.models.promotion import Metrics

# XGBoost writes its version last. It can crash the process on a file that stops short of that.
TREES_ENDING, TREES_ENDING_BYTES = b"version[", 40


class ImitationDetector(LearnedDetector[ImitationSettings, "ImitationModel"]):
    name = "imitation"
    kinds = ("imitation",)
    settings = ImitationSettings
    format = 1
    enough_cases = 10  # fishing vessels, and others. With fewer, one vessel's luck decides

    @property
    def context(self) -> Context:
        from wakewatch.models.imitation.features import WINDOWING

        return Context(WINDOWING.before_min, WINDOWING.after_min)

    @property
    def episodes(self) -> Episodes:
        from wakewatch.models.imitation.vessels import EPISODES

        return EPISODES

    def train(self, job: TrainingJob[ImitationSettings]) -> TrainingResult[ImitationModel]:
        from wakewatch.models.imitation.training import train

        model, metrics = train(job.history, job.settings, job.seed, job.earlier_winners, job.on_progress)
        return TrainingResult(model, asdict(metrics), str(metrics))

    def save(self, model: ImitationModel) -> Files:
        return model.files()

    def load(self, files: Files) -> ImitationModel:
        from wakewatch.models.imitation.model import ImitationModel

        for name, content in files.items():
            ending = content[-TREES_ENDING_BYTES:]
            if name.endswith(".ubj") and not (TREES_ENDING in ending and ending.endswith(b"}")):
                raise ValueError(f"{name} is cut short")
        model = ImitationModel.from_files(files)
        if (
            missing := set(product(range(model.forest.folds), model.calibrations))
            - model.forest.boosters.keys()
        ):
            raise KeyError("{}.{}.ubj".format(*min(missing)))
        return model

    def predict(self, model: ImitationModel, history: History) -> Floats:
        from wakewatch.models.imitation.validation import outputs

        return outputs(model, history)

    def validate(self, model: ImitationModel, history: History, settings: ImitationSettings) -> Metrics:
        from wakewatch.models.imitation.validation import mark

        return mark(model, history, settings)

    def recorded_metrics(self, record: dict[str, Any]) -> Metrics:
        from wakewatch.models.imitation.validation import first_mark

        return first_mark(record)

    def genome(self) -> Genome:
        from wakewatch.models.imitation.boosting import GENOME

        return GENOME

    def is_fair_on_seen_hours(self, current: ImitationModel, settings: ImitationSettings) -> bool:
        from wakewatch.models.imitation.validation import fair_on_seen_hours

        return fair_on_seen_hours(current, settings)
