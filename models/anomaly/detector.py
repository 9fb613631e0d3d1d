"""The anomaly detector, as the registry lists it."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.detector import Context, LearnedDetector, TrainingJob, TrainingResult

if TYPE_CHECKING:
    from wakewatch.models.ais.history import History
    from wakewatch.models.anomaly.model import AnomalyModel
    from wakewatch.models.columns import Floats
    from wakewatch.models.episodes import Episodes
    from wakewatch.models.genetic import Genome
    from wakewatch.models.packing import Files
    from wakewatch.models.promotion import Metrics


class AnomalyDetector(LearnedDetector[AnomalySettings, "AnomalyModel"]):
    name = "anomaly"
    kinds = ("position", "course", "speed")
    settings = AnomalySettings
    format = 2
    enough_cases = 150

    @property
    def context(self) -> Context:
        from wakewatch.models.anomaly.kinds import WINDOWING

        return Context(WINDOWING.before_min, WINDOWING.after_min)

    @property
    def episodes(self) -> Episodes:
        from wakewatch.models.anomaly.episodes import EPISODES

        return EPISODES

    def train(self, job: TrainingJob[AnomalySettings]) -> TrainingResult[AnomalyModel]:
        from wakewatch.models.anomaly.training import train

        model, metrics = train(job)
        return TrainingResult(model, asdict(metrics), str(metrics))

    def save(self, model: AnomalyModel) -> Files:
        return model.files()

    def load(self, files: Files) -> AnomalyModel:
        from wakewatch.models.anomaly.model import AnomalyModel

        return AnomalyModel.from_files(files)

    def predict(self, model: AnomalyModel, history: History) -> Floats:
        from wakewatch.models.anomaly.validation import probabilities

        return probabilities(model, history)

    def validate(self, model: AnomalyModel, history: History, settings: AnomalySettings) -> Metrics:
        from wakewatch.models.anomaly.validation import validate

        return validate(model, history, settings)

    def recorded_metrics(self, record: dict[str, Any]) -> Metrics:
        from wakewatch.models.anomaly.validation import as_metrics

        return as_metrics(record.get("macro_f1", float("nan")))

    def genome(self) -> Genome:
        from wakewatch.models.anomaly.architecture import GENOME

        return GENOME
