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

NETWORK_FILES = {"weights.0.npz", "weights.1.npz"}
ONLY_NETWORK_FILE = "weights.npz"  # in the models of early versions


class AnomalyDetector(LearnedDetector[AnomalySettings, "AnomalyModel"]):
    name = "anomaly"
    kinds = ("position", "course", "speed")
    settings = AnomalySettings
    format = 1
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

        model, metrics = train(job.history, job.settings, job.seed, job.earlier_winners, job.on_progress)
        return TrainingResult(model, asdict(metrics), str(metrics))

    def save(self, model: AnomalyModel) -> Files:
        return model.files()

    def load(self, files: Files) -> AnomalyModel:
        from wakewatch.models.anomaly.model import AnomalyModel

        if ONLY_NETWORK_FILE not in files and (missing := NETWORK_FILES - files.keys()):
            raise KeyError(min(missing))
        model = AnomalyModel.from_files(files)
        shapes = model.layers.shapes()
        if any(weights[name].shape != shape for weights in model.weights for name, shape in shapes.items()):
            raise ValueError("the weights do not fit the layers")
        return model

    def predict(self, model: AnomalyModel, history: History) -> Floats:
        from wakewatch.models.anomaly.validation import outputs

        return outputs(model, history)

    def validate(self, model: AnomalyModel, history: History, settings: AnomalySettings) -> Metrics:
        from wakewatch.models.anomaly.validation import mark

        return mark(model, history, settings)

    def recorded_metrics(self, record: dict[str, Any]) -> Metrics:
        from wakewatch.models.anomaly.validation import first_mark

        return first_mark(record)

    def genome(self) -> Genome:
        from wakewatch.models.anomaly.search import GENOME

        return GENOME
