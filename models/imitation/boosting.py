"""One XGBoost model of fishing against something else, and the genes that tune it."""

from dataclasses import dataclass
from typing import Any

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
USUAL_GENES: Chromosome = (4, 12, 20, 70, 3, 10)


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
    """Fishing and the rest weigh the same in all, and a long track only a little more than a short one."""
    _, vessel, count = np.unique(samples.mmsi, return_inverse=True, return_counts=True)
    weight, side = 1 / np.sqrt(count[vessel]), samples.fishing.astype(np.intp)
    return weight / np.bincount(side, weight)[side] * len(samples) / 2


def weighted_loss(log_odds: Floats, fishing: Flags, weight: Floats) -> float:
    """Cross-entropy in which a missed fishing vessel counts for more than a false suspicion."""
    weight = weight * np.where(fishing, MISSED_FISHING_WEIGHT, 1)
    return float(-np.average(log_expit(np.where(fishing, log_odds, -log_odds)), weights=weight))


def boost(
    samples: Samples, genes: Chromosome, rounds: int, seed: int, stop_on: Flags | None = None
) -> xgb.Booster:
    """The rows `stop_on` teach nothing, and decide when to stop."""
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
        "disable_default_eval_metric": True,
    }
    weight = balanced_weights(samples)

    def matrix(chosen: Flags | slice, like: xgb.DMatrix | None = None) -> xgb.DMatrix:
        part = samples[chosen]
        return xgb.QuantileDMatrix(
            part.features, part.fishing, weight=weight[chosen], max_bin=BINS, nthread=1, ref=like
        )

    if stop_on is None or not stop_on.any():
        return xgb.train(parameters, matrix(slice(None)), rounds)

    def evaluate(probability: Floats, _: Any) -> tuple[str, float]:
        probability = np.clip(probability, 1e-7, 1 - 1e-7)
        return "loss", weighted_loss(np.log(probability / (1 - probability)), fishing, weight[stop_on])

    training, fishing = matrix(~stop_on), samples.fishing[stop_on]
    stopping = xgb.callback.EarlyStopping(rounds=PATIENCE_ROUNDS, save_best=True)  # cuts the later trees
    checks = [(matrix(stop_on, training), "stop")]
    return xgb.train(
        parameters,
        training,
        rounds,
        evals=checks,
        custom_metric=evaluate,
        callbacks=[stopping],
        verbose_eval=False,
    )
