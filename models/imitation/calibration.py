"""Computes a class's alert threshold and its fishing probabilities, from the evidence on its vessels.

The threshold should leave a given share of the honest vessels above it. A plain quantile would be too high,
because some vessels of the class are impostors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from wakewatch.models.columns import Floats

TAIL_SHARE, LEAST_TAIL_VESSELS = 0.12, 12
# Real tails thin out a little faster than an exponential: the share beyond x is exp(-x - TAIL_BEND * x²).
TAIL_BEND = 0.1
# The share of impostors assumed where the data shows fewer. With a share of 0, every probability would be 0.
LEAST_IMPOSTOR_SHARE = 0.01


@dataclass(frozen=True)
class Calibration:
    """Turns a vessel's evidence into the log-odds that it is a fishing vessel."""

    slope: float
    intercept: float
    threshold: float  # in those log-odds
    impostor_share: float

    def log_odds(self, evidence: Floats) -> Floats:
        return self.slope * evidence + self.intercept


def calibrate(
    declared: Floats, fishing: Floats, false_suspicion: float, max_impostor_share: float = 0.9
) -> Calibration:
    """Takes the evidence on vessels of a declared class, and on known fishing vessels judged as that class.

    The tail, which is the most fishing-like part of the class, is fitted as a mixture of two parts: honest
    vessels, whose number falls steadily, and impostors, who look like the known fishing vessels. Impostors
    are at most `max_impostor_share` of the tail. The threshold comes from the honest part alone.
    """
    # Scoring needs this module, but not these, which are slow to load.
    from scipy.stats import norm
    from sklearn.linear_model import LogisticRegression

    share = min(max(TAIL_SHARE, LEAST_TAIL_VESSELS / len(declared), 2 * false_suspicion), 0.5)
    tail_start = np.quantile(declared, 1 - share)
    tail = declared[declared >= tail_start]
    # The impostors' density in the tail is a kernel estimate from the fishing vessels, by Silverman's rule.
    bandwidth = max(1.06 * fishing.std() * len(fishing) ** -0.2, 0.3)
    fishing_in_tail = max(norm.sf(tail_start, fishing, bandwidth).mean(), 1e-6)
    fishing_pdf = norm.pdf(tail[:, None], fishing, bandwidth).mean(axis=1) / fishing_in_tail

    # The likelihood on a grid of the honest scale and the impostors' share of the tail.
    scales = np.geomspace(0.1, 8, 80)[:, None, None]
    mixes = np.linspace(0, max_impostor_share, 46)[None, :, None]
    x = (tail - tail_start) / scales
    honest_pdf = np.exp(-x - TAIL_BEND * x * x) * (1 + 2 * TAIL_BEND * x) / scales
    likelihood = np.log((1 - mixes) * honest_pdf + mixes * fishing_pdf + 1e-300).sum(axis=2)
    best_scale, best_mix = np.unravel_index(likelihood.argmax(), likelihood.shape)
    scale, mix = scales.flat[best_scale], mixes.flat[best_mix]
    impostors = min(float(share * mix / fishing_in_tail), 0.5)
    log_drop = max(float(np.log(share * (1 - mix) / (1 - impostors) / false_suspicion)), 0)
    # Never below 0, so that no vessel is suspected that looks more like its own type than like fishing.
    threshold = max(tail_start + scale * (np.sqrt(1 + 4 * TAIL_BEND * log_drop) - 1) / (2 * TAIL_BEND), 0)

    # Each declared vessel's probability of being honest.
    honest, impostor_part = np.ones(len(declared)), mix * fishing_pdf
    honest_part = (1 - mix) * honest_pdf[best_scale, 0]
    honest[declared >= tail_start] = 1 - impostor_part / (honest_part + impostor_part + 1e-300)
    # Platt's scaling on equal classes, then moved to the share of impostors.
    weights = np.concatenate([honest * len(fishing) / honest.sum(), np.ones(len(fishing))])
    is_fishing = np.arange(len(weights)) >= len(declared)
    fit = LogisticRegression().fit(np.concatenate([declared, fishing])[:, None], is_fishing, weights)
    slope = max(float(fit.coef_[0, 0]), 0.01)
    intercept = float(fit.intercept_[0] + logit(max(impostors, LEAST_IMPOSTOR_SHARE)))
    return Calibration(slope, intercept, float(slope * threshold + intercept), float(impostors))
