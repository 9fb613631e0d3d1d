"""The boosters of one model: for each fold of vessels, shared trees and further trees for each disguise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xgboost as xgb

from wakewatch.models.columns import Flags, Floats, Ints, scramble
from wakewatch.models.imitation.boosting import Samples, log_odds

SHARED = 0  # in the place of a class: fishing against all other types


def fold_of(mmsi: Ints, folds: int) -> Ints:
    """A vessel keeps its fold for good, so the trees that judge it are never the ones that it taught."""
    return (scramble(mmsi) * folds).astype(np.int64)


@dataclass(frozen=True)
class Forest:
    folds: int
    boosters: dict[tuple[int, int], xgb.Booster]  # by fold and class

    def _judges(self, samples: Samples) -> Iterator[tuple[xgb.Booster, Flags]]:
        folds = fold_of(samples.mmsi, self.folds)
        for (fold, ship_class), booster in sorted(self.boosters.items()):
            rows = (folds == fold) & ((samples.ship_class == ship_class) | (ship_class == SHARED))
            if rows.any():
                yield booster, rows

    def log_odds(self, samples: Samples) -> Floats:
        """Of fishing against each window's declared class."""
        total = np.zeros(len(samples), np.float32)
        for booster, rows in self._judges(samples):
            total[rows] += log_odds(booster, samples.features[rows])
        return total

    def contributions(self, samples: Samples) -> Floats:
        """XGBoost's SHAP values: [window, feature]."""
        total = np.zeros(samples.features.shape, np.float32)
        for booster, rows in self._judges(samples):
            total[rows] += booster.predict(xgb.DMatrix(samples.features[rows]), pred_contribs=True)[:, :-1]
        return total
