"""The imitation monitor behind the detectors' interface: how its models are stored, and tested for promotion.

Every command imports this module, so the modules that need XGBoost, numba or scikit-learn load at first use.
"""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.detector import Context, LearnedDetector, TrainingJob, TrainingResult
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.models.packing import Files, pack, unpack
from wakewatch.models.promotion import Metrics

if TYPE_CHECKING:
    from wakewatch.models.ais.history import History
    from wakewatch.models.columns import Floats
    from wakewatch.models.episodes import Episodes
    from wakewatch.models.genetic import Genome
    from wakewatch.models.imitation.model import ImitationModel

CHANCE_AUC, AUC_TOLERANCE = 0.5, 0.01
LEAST_CASES = 3  # fishing vessels, and others, for an AUC to be given at all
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
        description = {
            "preset": model.preset.name,
            "folds": model.forest.folds,
            "calibrations": {int(ship_class): asdict(c) for ship_class, c in model.calibrations.items()},
        }
        trees = {_trees_file(*key): bytes(b.save_raw("ubj")) for key, b in model.forest.boosters.items()}
        arrays = {"lanes.npz": pack(model.lanes.arrays()), "scaler.npz": pack({"scaler": model.scaler})}
        return {"model.json": json.dumps(description).encode(), **arrays, **trees}

    def load(self, files: Files) -> ImitationModel:
        from xgboost import Booster

        from wakewatch.models.ais.lanes import Lanes
        from wakewatch.models.imitation.calibration import Calibration
        from wakewatch.models.imitation.forest import Forest
        from wakewatch.models.imitation.model import ImitationModel
        from wakewatch.models.imitation.presets import PRESETS

        description, boosters = json.loads(files["model.json"]), {}
        calibrations = {int(key): Calibration(**c) for key, c in description["calibrations"].items()}
        for key in product(range(description["folds"]), sorted(calibrations)):
            content = files[name := _trees_file(*key)]
            if not (TREES_ENDING in content[-TREES_ENDING_BYTES:] and content.endswith(b"}")):
                raise ValueError(f"{name} is cut short")
            boosters[key] = Booster(model_file=bytearray(content))
        return ImitationModel(
            PRESETS[description["preset"]],
            Lanes(**unpack(files["lanes.npz"])),
            unpack(files["scaler.npz"])["scaler"],
            Forest(description["folds"], boosters),
            calibrations,
        )

    def predict(self, model: ImitationModel, history: History) -> Floats:
        return model.score(*model.preset.windows(history), history.declarations).margin

    def validate(self, model: ImitationModel, history: History, settings: ImitationSettings) -> Metrics:
        """Relabels the declared fishing vessels as cargo ships. They must score higher than all others."""
        from sklearn.metrics import roc_auc_score

        from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN, evidence_by_vessel

        declared = history.declarations
        fishing = declared.ship_class == ShipClass.FISHING
        disguised = replace(declared, ship_class=np.where(fishing, ShipClass.CARGO, declared.ship_class))
        scores = model.score(*model.preset.windows(history), disguised)
        scores = scores[scores.ship_class != ShipClass.UNKNOWN]
        evidence = evidence_by_vessel(scores.margin, scores.mmsi, scores.evidence_min)
        judged = evidence.minutes >= LEAST_EVIDENCE_MIN
        vessels, margin = scores[evidence.first_row[judged]], evidence.mean[judged]
        planted = np.isin(vessels.mmsi, declared.mmsi[fishing])
        if (cases := int(min(planted.sum(), (~planted).sum()))) < LEAST_CASES:
            return Metrics("AUC", np.nan, CHANCE_AUC, AUC_TOLERANCE)
        calibrations = filter(None, map(model.calibration_for, vessels.ship_class[~planted]))
        budgeted = sum(settings.false_suspicion + each.impostor_share for each in calibrations)
        auc, suspected = float(roc_auc_score(planted, margin)), int((margin[~planted] > 0).sum())
        return Metrics("AUC", auc, CHANCE_AUC, AUC_TOLERANCE, suspected, budgeted, cases)

    def recorded_metrics(self, record: dict[str, Any]) -> Metrics:
        aucs = [each["auc"] for each in record.get("classes", {}).values()]
        return Metrics("AUC", float(np.mean(aucs or np.nan)), CHANCE_AUC, AUC_TOLERANCE)

    def genome(self) -> Genome:
        from wakewatch.models.imitation.boosting import GENOME

        return GENOME

    def is_fair_on_seen_hours(self, current: ImitationModel, settings: ImitationSettings) -> bool:
        """The default preset is cross-fitted, so no vessel is scored by trees that were trained on it."""
        return current.preset.name == settings.preset == "default"


def _trees_file(fold: int, ship_class: int) -> str:
    return f"{fold}.{int(ship_class)}.ubj"
