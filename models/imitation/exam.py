"""Marks imitation models for promotion."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from wakewatch.models.columns import Floats, run_starts
from wakewatch.models.history import History
from wakewatch.models.imitation.forest import ANY
from wakewatch.models.imitation.model import ImitationModel
from wakewatch.models.imitation.training import ImitationMetrics
from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN, pool
from wakewatch.models.promotion import Mark
from wakewatch.models.ships import ShipClass
from wakewatch.settings import ImitationSettings

CHANCE, TOLERANCE = 0.5, 0.01
LEAST_VESSELS = 3


def first_mark(metrics: ImitationMetrics) -> Mark:
    return Mark("AUC", float(np.mean([each.auc for each in metrics.classes.values()])), CHANCE, TOLERANCE)


def mark(model: ImitationModel, history: History, settings: ImitationSettings) -> Mark:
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
        if min(planted.sum(), (~planted).sum()) >= LEAST_VESSELS:
            calibrations = (
                model.calibrations.get(c) or model.calibrations[ANY] for c in vessels.ship_class[~planted]
            )
            budgeted = sum(settings.false_suspicion + each.impostor_share for each in calibrations)
            suspected = int((margin[~planted] > 0).sum())
            return Mark("AUC", float(roc_auc_score(planted, margin)), CHANCE, TOLERANCE, suspected, budgeted)
    return Mark("AUC", np.nan, CHANCE, TOLERANCE)


def outputs(model: ImitationModel, history: History) -> Floats:
    scores = model.score(*model.preset.windows(history), history.declarations)
    return scores.log_odds - scores.threshold
