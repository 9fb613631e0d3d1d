"""Which of two models is the better one, from how each does on the same traffic."""

import math
from dataclasses import dataclass

from scipy.stats import poisson

# A threshold set on other hours is good to about a third, and true cases come on top of the budget.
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
    budgeted: float = 0.0
    cases: int = 0  # how many vessels or places the quality rests on

    @property
    def has_learned(self) -> bool:
        return self.quality >= self.chance + (1 - self.chance) / 5

    @property
    def most_alerts(self) -> int:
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
    """For a model with no rival, by its own held-out vessels. It must clearly beat chance."""
    figures = f"{own.measure} {own.quality:.3f} on held-out vessels, where chance gives {own.chance:.2f}"
    return Decision(own.has_learned, f"{occasion}, {'with' if own.has_learned else 'but only'} {figures}")


def judge_without_comparison(own: Metrics, current: Metrics, current_is_ageing: bool) -> Decision:
    """Where no hours can compare the two, each has only the mark from its own training.

    Those come from different traffic, so a better one protects the current model only while it is young.
    """
    occasion = "too little traffic to compare it with the current model"
    if own.quality < current.quality - own.tolerance and not current_is_ageing:
        figures = f"{current.measure} {current.quality:.3f} in its own training, against {own.quality:.3f}"
        return Decision(False, f"{occasion}, which is still young and had {figures}")
    return judge_first(own, occasion)


def judge_against(new: Metrics, current: Metrics, where: str) -> Decision:
    """The one that is less over budget wins, unless its quality is much lower. In a tie the new one wins."""
    gain, alerts_saved = new.quality - current.quality, current.excess_alerts - new.excess_alerts
    both_over = new.excess_alerts and current.excess_alerts
    if (
        both_over
        and abs(alerts_saved) <= math.sqrt(new.alerts + current.alerts)
        and abs(gain) > new.tolerance
    ):
        alerts_saved = 0  # the counts differ by no more than luck, and the qualities by more
    quality = f"{new.measure} {new.quality:.3f} against the current model's {current.quality:.3f}"
    budget = f"the budget allows {new.most_alerts} at most and the current model has {current.alerts}"
    if gain < -(BUDGET_WORTH if alerts_saved > 0 else new.tolerance):
        return Decision(False, f"worse on {where}, with {quality}")
    # A model that finds nothing keeps any budget.
    current_is_useless = not current.has_learned and new.has_learned and gain > BUDGET_WORTH
    if alerts_saved < 0 and not current_is_useless:
        return Decision(False, f"{new.alerts} alerts on {where}, where {budget}")
    return Decision(True, f"on {where}, {quality}, and {new.alerts} alerts, where {budget}")
