"""Whether a new model may take over from the current one."""

from dataclasses import dataclass

from scipy.stats import poisson

# A threshold set on other hours is good to about a third, and true cases come on top of the budget.
BUDGET_SLACK, CONFIDENCE = 2.0, 0.99


@dataclass(frozen=True)
class Mark:
    """How a model does on some traffic."""

    measure: str
    quality: float  # NaN where the traffic cannot show it
    chance: float  # what a model that has learned nothing gets
    tolerance: float  # two trainings that differ only in luck stay within this
    alerts: int = 0
    budgeted: float = 0.0


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str

    def __str__(self) -> str:
        return f"{'Promoted' if self.promoted else 'Not promoted'}: {self.reason}."


def judge_first(own: Mark) -> Decision:
    """It must close a fifth of the gap between chance and perfection."""
    beats = own.quality >= own.chance + (1 - own.chance) / 5
    figures = f"{own.measure} {own.quality:.3f} on held-out vessels, where chance gives {own.chance:.2f}"
    return Decision(beats, f"the first model, {'with' if beats else 'but only'} {figures}")


def judge_against(new: Mark, current: Mark, where: str) -> Decision:
    if not new.quality >= 0 <= current.quality:
        return Decision(False, f"{where} have too little traffic to compare it with the current model")
    most = int(poisson.ppf(CONFIDENCE, BUDGET_SLACK * new.budgeted))
    figures = f"{new.measure} {new.quality:.3f} against the current model's {current.quality:.3f}"
    if new.quality < current.quality - new.tolerance:
        return Decision(False, f"worse on {where}, with {figures}")
    if new.alerts > most:
        return Decision(False, f"{new.alerts} alerts on {where}, where the budget allows {most} at most")
    return Decision(True, f"on {where}, {figures}, and {new.alerts} alerts of at most {most}")
