"""From a budget of false suspicion to a threshold, among vessels of which some may be impostors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from wakewatch.models.columns import Floats

TAIL_SHARE, LEAST_TAIL_VESSELS = 0.12, 12
# Real tails thin out a little faster than an exponential: the share beyond x is exp(-x - TAIL_BEND * x²).
TAIL_BEND = 0.1
# The share of impostors assumed where the data shows fewer, so that a clean sea does not rule them out.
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
    declared: Floats, fishing: Floats, false_suspicion: float, most_mix: float = 0.9
) -> Calibration:
    """Takes the evidence on vessels of a declared class, and on known fishing vessels judged as that class.

    The most fishing-like of the class are taken as a mixture: honest vessels, who thin out steadily,
    and impostors, who look like the known fishing vessels. The threshold comes from the honest part alone.
    Impostors make up at most `most_mix` of them.
    """
    # Scoring needs this module, but not these, which are slow to load.
    from scipy.stats import norm
    from sklearn.linear_model import LogisticRegression

    share = min(max(TAIL_SHARE, LEAST_TAIL_VESSELS / len(declared), 2 * false_suspicion), 0.5)
    foot = np.quantile(declared, 1 - share)
    tail, bandwidth = declared[declared >= foot], max(1.06 * fishing.std() * len(fishing) ** -0.2, 0.3)
    reach = max(norm.sf(foot, fishing, bandwidth).mean(), 1e-6)
    as_fishing = norm.pdf(tail[:, None], fishing, bandwidth).mean(axis=1) / reach

    # The likelihood on a grid of the honest scale and the impostors' share of the tail.
    scales, mixes = np.geomspace(0.1, 8, 80)[:, None, None], np.linspace(0, most_mix, 46)[None, :, None]
    x = (tail - foot) / scales
    as_honest = np.exp(-x - TAIL_BEND * x * x) * (1 + 2 * TAIL_BEND * x) / scales
    likelihood = np.log((1 - mixes) * as_honest + mixes * as_fishing + 1e-300).sum(axis=2)
    best_scale, best_mix = np.unravel_index(likelihood.argmax(), likelihood.shape)
    scale, mix = scales.flat[best_scale], mixes.flat[best_mix]
    impostors = min(float(share * mix / reach), 0.5)
    thinning = max(float(np.log(share * (1 - mix) / (1 - impostors) / false_suspicion)), 0)
    # A budget is a ceiling: no vessel is suspected that looks more like its own type than like fishing.
    threshold = max(foot + scale * (np.sqrt(1 + 4 * TAIL_BEND * thinning) - 1) / (2 * TAIL_BEND), 0)

    honest = np.ones(len(declared))
    impostor = mix * as_fishing
    honest[declared >= foot] = 1 - impostor / ((1 - mix) * as_honest[best_scale, 0] + impostor + 1e-300)
    # Platt's scaling on equal classes, then moved to the share of impostors.
    weights = np.concatenate([honest * len(fishing) / honest.sum(), np.ones(len(fishing))])
    is_fishing = np.arange(len(weights)) >= len(declared)
    fit = LogisticRegression().fit(np.concatenate([declared, fishing])[:, None], is_fishing, weights)
    slope = max(float(fit.coef_[0, 0]), 0.01)
    intercept = float(fit.intercept_[0] + logit(max(impostors, LEAST_IMPOSTOR_SHARE)))
    return Calibration(slope, intercept, float(slope * threshold + intercept), float(impostors))
