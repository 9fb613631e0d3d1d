"""Trains one booster: an XGBoost model that tells fishing vessels from others by the features of a window.

Its hyperparameters are whole numbers, called genes, so that the genetic search can choose them.
"""

from dataclasses import dataclass

import numpy as np
import xgboost as xgb
from scipy.special import log_expit

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.columns import Columns, Flags, Floats, Ints
from wakewatch.models.genetic import Chromosome, Genome

MISSED_FISHING_WEIGHT = 2.0
PATIENCE_ROUNDS = 30
BINS = 32

# Depth, learning rate (%), columns for each split (%), rows for each tree (%), least leaf weight, L2 penalty.
GENOME = Genome(low=(3, 8, 10, 50, 1, 1), high=(6, 20, 35, 100, 20, 50))
DEFAULT_GENES: Chromosome = (4, 12, 20, 70, 3, 10)


@dataclass(frozen=True)
class Samples(Columns):
    """One row a window, sorted by vessel."""

    features: Floats
    mmsi: Ints
    ship_class: Ints  # as declared
    evidence_min: Floats

    @property
    def fishing(self) -> Flags:
        return self.ship_class == ShipClass.FISHING


def balanced_weights(samples: Samples) -> Floats:
    """Gives both labels the same total weight, and a vessel a weight by the square root of its windows."""
    _, vessel, count = np.unique(samples.mmsi, return_inverse=True, return_counts=True)
    weight, side = 1 / np.sqrt(count[vessel]), samples.fishing.astype(np.intp)
    return weight / np.bincount(side, weight)[side] * len(samples) / 2


def weighted_loss(log_odds: Floats, fishing: Flags, weight: Floats) -> float:
    """Cross-entropy in which a missed fishing vessel counts for more than a false suspicion."""
    losses = -log_expit(np.where(fishing, log_odds, -log_odds))
    return float(np.average(losses, weights=weight * _error_cost(fishing)))


def _error_cost(fishing: Flags) -> Floats:
    return np.where(fishing, MISSED_FISHING_WEIGHT, 1)


def boost(
    samples: Samples, genes: Chromosome, rounds: int, seed: int, stop_on: Flags | None = None
) -> xgb.Booster:
    """The rows `stop_on` are left out of training, which stops when their weighted loss no longer falls."""
    depth, rate, columns, rows, leaf_weight, penalty = genes
    parameters = {
        "objective": "binary:logistic",
        "base_score": 0.5,
        "max_depth": depth,
        "eta": rate / 100,
        "colsample_bynode": columns / 100,
        "subsample": rows / 100,
        "min_child_weight": leaf_weight,
        "lambda": penalty,
        "max_bin": BINS,
        "seed": seed,
        # Boosters are trained side by side instead. XGBoost's own threads spin badly on a busy machine.
        "nthread": 1,
        "eval_metric": "logloss",
    }
    weight = balanced_weights(samples)

    def matrix(rows: Flags | slice, weights: Floats, bins_of: xgb.DMatrix | None = None) -> xgb.DMatrix:
        part = samples[rows]
        return xgb.QuantileDMatrix(
            part.features, part.fishing, weight=weights[rows], max_bin=BINS, nthread=1, ref=bins_of
        )

    if stop_on is None or not stop_on.any():
        return xgb.train(parameters, matrix(slice(None), weight), rounds)
    training = matrix(~stop_on, weight)
    validation = [(matrix(stop_on, weight * _error_cost(samples.fishing), training), "validation")]
    stopping = xgb.callback.EarlyStopping(rounds=PATIENCE_ROUNDS, save_best=True)  # cuts the later trees
    return xgb.train(parameters, training, rounds, evals=validation, callbacks=[stopping], verbose_eval=False)
