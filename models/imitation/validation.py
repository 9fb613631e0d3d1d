"""Marks imitation models for promotion."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.columns import Floats, run_starts
from wakewatch.models.genetic import Genome
from wakewatch.models.imitation.boosting import GENOME
from wakewatch.models.imitation.forest import ANY
from wakewatch.models.imitation.model import ImitationModel
from wakewatch.models.imitation.presets import PRESETS
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN, pool
from wakewatch.models.promotion import Metrics

CHANCE, TOLERANCE = 0.5, 0.01
LEAST_VESSELS = 3
ENOUGH_CASES = 10  # fishing vessels, and others. With fewer, one vessel's luck decides


def first_mark(metrics: dict[str, Any]) -> Metrics:
    """From the metrics of its own training, as they are stored."""
    aucs = [each["auc"] for each in metrics.get("classes", {}).values()]
    return Metrics("AUC", float(np.mean(aucs or np.nan)), CHANCE, TOLERANCE)


def genome() -> Genome:
    return GENOME


def fair_on_seen_hours(current: ImitationModel, settings: ImitationSettings) -> bool:
    """Whether both models are cross-fitted, so that no vessel is judged by trees that trained on it."""
    return not (current.preset.as_published or PRESETS[settings.preset].as_published)


def mark(model: ImitationModel, history: History, settings: ImitationSettings) -> Metrics:
    """The declared fishing vessels are passed off as cargo ships, and must stand out from all the others."""
    declared = history.declarations
    fishing = declared.ship_class == ShipClass.FISHING
    disguised = replace(declared, ship_class=np.where(fishing, ShipClass.CARGO, declared.ship_class))
    scores = model.score(*model.preset.windows(history), disguised)
    scores = scores[scores.ship_class != ShipClass.UNKNOWN]
    starts = np.flatnonzero(run_starts(scores.mmsi))
    if len(starts):
        judged = np.add.reduceat(scores.evidence_min, starts) >= LEAST_EVIDENCE_MIN
        margin = pool(scores.log_odds - scores.threshold, scores.mmsi, scores.evidence_min)[judged]
        vessels = scores[starts[judged]]
        planted = np.isin(vessels.mmsi, declared.mmsi[fishing])
        if (cases := int(min(planted.sum(), (~planted).sum()))) >= LEAST_VESSELS:
            calibrations = (
                model.calibrations.get(c) or model.calibrations[ANY] for c in vessels.ship_class[~planted]
            )
            budgeted = sum(settings.false_suspicion + each.impostor_share for each in calibrations)
            suspected = int((margin[~planted] > 0).sum())
            auc = float(roc_auc_score(planted, margin))
            return Metrics("AUC", auc, CHANCE, TOLERANCE, suspected, budgeted, cases)
    return Metrics("AUC", np.nan, CHANCE, TOLERANCE)


def outputs(model: ImitationModel, history: History) -> Floats:
    scores = model.score(*model.preset.windows(history), history.declarations)
    return scores.log_odds - scores.threshold
