"""Decides from their metrics whether a new model replaces the current one. docs/models.md has the rules."""

import math
from dataclasses import dataclass

# On other hours, the alert rate of a threshold varies by about a third, and true cases add to it.
BUDGET_SLACK, CONFIDENCE = 2.0, 0.99
# The quality that is worth giving up for a model that keeps the budget better.
BUDGET_WORTH = 0.05


@dataclass(frozen=True)
class Metrics:
    """How a model does on some traffic."""

    measure: str
    quality: float  # NaN where the traffic cannot show it
    chance: float  # what a model that has learned nothing gets
    tolerance: float  # two trainings that differ only in luck stay within this
    alerts: int = 0
    budgeted: float = 0.0  # the alerts expected at its budget
    cases: int = 0  # how many vessels or places the quality rests on

    @property
    def has_learned(self) -> bool:
        """For an AUC, 0.6 or more."""
        return self.quality >= self.chance + (1 - self.chance) / 5

    @property
    def most_alerts(self) -> int:
        """The most that a model within its budget can raise."""
        from scipy.stats import poisson  # slow to load, and every command imports this module

        return int(poisson.ppf(CONFIDENCE, BUDGET_SLACK * self.budgeted))

    @property
    def excess_alerts(self) -> int:
        return max(self.alerts - self.most_alerts, 0)


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str

    def __str__(self) -> str:
        return f"{'Promoted' if self.promoted else 'Not promoted'}: {self.reason}."


def judge_first(own: Metrics, occasion: str = "the first model") -> Decision:
    """With no model to compare with, the new one must clearly beat chance on its own held-out vessels."""
    figures = f"{own.measure} {own.quality:.3f} on held-out vessels, where chance gives {own.chance:.2f}"
    return Decision(own.has_learned, f"{occasion}, {'with' if own.has_learned else 'but only'} {figures}")


def judge_without_comparison(own: Metrics, current: Metrics, current_is_ageing: bool) -> Decision:
    """Where no hours can compare the two, each has only the metrics from its own training.

    Those come from different traffic, so better ones protect the current model only while it is recent.
    """
    occasion = "too little traffic to compare it with the current model"
    if own.quality < current.quality - own.tolerance and not current_is_ageing:
        figures = f"{current.measure} {current.quality:.3f} in its own training, against {own.quality:.3f}"
        return Decision(False, f"{occasion}, which is recent and had {figures}")
    return judge_first(own, occasion)


def judge_against(new: Metrics, current: Metrics, where: str) -> Decision:
    """The one that is less over budget wins, unless its quality is much lower. In a tie the new one wins."""
    gain, alerts_saved = new.quality - current.quality, current.excess_alerts - new.excess_alerts
    alerts_are_alike = abs(alerts_saved) <= math.sqrt(new.alerts + current.alerts)  # within Poisson noise
    if new.excess_alerts and current.excess_alerts and alerts_are_alike and abs(gain) > new.tolerance:
        alerts_saved = 0  # both are about equally far over budget, so the quality decides
    quality = f"{new.measure} {new.quality:.3f} against the current model's {current.quality:.3f}"
    budget = f"the budget allows {new.most_alerts} at most and the current model has {current.alerts}"
    if gain < -(BUDGET_WORTH if alerts_saved > 0 else new.tolerance):
        return Decision(False, f"worse on {where}, with {quality}")
    # A model that finds nothing keeps any budget.
    current_is_useless = not current.has_learned and new.has_learned and gain > BUDGET_WORTH
    if alerts_saved < 0 and not current_is_useless:
        return Decision(False, f"{new.alerts} alerts on {where}, where {budget}")
    return Decision(True, f"on {where}, {quality}, and {new.alerts} alerts, where {budget}")
