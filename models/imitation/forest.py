"""Trains and applies all the boosters of a model: one for each fold of vessels and each declared class.

A fold's boosters are trained on the other folds (cross-fitting). An impostor's false label therefore has no
effect on its own score.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import xgboost as xgb

from wakewatch.models.columns import THREADS, Flags, Floats, Ints, stable_hash
from wakewatch.models.genetic import Chromosome
from wakewatch.models.imitation.boosting import Samples, boost
from wakewatch.models.progress import OnProgress, silent

ANY = 0  # in the place of a class: fishing against all other types, for those with no booster of their own


def fold_of(mmsi: Ints, folds: int) -> Ints:
    """By a hash, since scikit-learn's splitters cannot place a vessel that is first seen after training."""
    return (stable_hash(mmsi) * folds).astype(np.int64)


def pair_of(samples: Samples, ship_class: int) -> Flags:
    """The rows that a class's booster tells apart."""
    return samples.fishing | (samples.ship_class == ship_class) | (ship_class == ANY)


@dataclass(frozen=True)
class Forest:
    folds: int
    boosters: dict[tuple[int, int], xgb.Booster]  # by fold and class

    def _boosters_for(self, samples: Samples) -> Iterator[tuple[xgb.Booster, Flags]]:
        """Each booster with the rows that it scores."""
        folds, own = fold_of(samples.mmsi, self.folds), [ship_class for _, ship_class in self.boosters]
        booster_class = np.where(np.isin(samples.ship_class, own), samples.ship_class, ANY)
        for (fold, ship_class), booster in self.boosters.items():
            rows = (folds == fold) & (booster_class == ship_class)
            if rows.any():
                yield booster, rows

    def log_odds(self, samples: Samples, declaring: int | None = None) -> Floats:
        """Of fishing against each window's declared class, or as if all declared this one."""
        if declaring is not None:
            samples = replace(samples, ship_class=np.full(len(samples), declaring))
        log_odds = np.zeros(len(samples), np.float32)
        for booster, rows in self._boosters_for(samples):
            log_odds[rows] = booster.inplace_predict(samples.features[rows], predict_type="margin")
        return log_odds

    def contributions(self, samples: Samples) -> Floats:
        """XGBoost's SHAP values: [window, feature]."""
        values = np.zeros(samples.features.shape, np.float32)
        for booster, rows in self._boosters_for(samples):
            values[rows] = booster.predict(xgb.DMatrix(samples.features[rows]), pred_contribs=True)[:, :-1]
        return values


def cross_fit(
    samples: Samples,
    classes: Sequence[int],
    genes: Chromosome,
    folds: int,
    rounds: int,
    seed: int,
    on_progress: OnProgress = silent,
) -> Forest:
    """Each fold's boosters learn from the vessels of all the other folds."""
    own_fold, boosters = fold_of(samples.mmsi, folds), {}
    keys = [(fold, int(ship_class)) for fold in range(folds) for ship_class in classes]

    def fit(key: tuple[int, int]) -> xgb.Booster:
        return boost(samples[(own_fold != key[0]) & pair_of(samples, key[1])], genes, rounds, seed)

    with ThreadPoolExecutor(THREADS) as threads:
        for key, booster in zip(keys, threads.map(fit, keys), strict=True):
            boosters[key] = booster
            on_progress("Trees", len(boosters) / len(keys))
    return Forest(folds, boosters)
