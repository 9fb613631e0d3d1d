"""The hourly flow: score all that is due, with whichever models exist."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from wakewatch.detectors import Detector
from wakewatch.settings import current_settings
from wakewatch.tasks.periods import aware
from wakewatch.tasks.planning import Plan
from wakewatch.tasks.scoring import finish_alerts, next_batch, plan_work, score_batch, sole_scorer
from wakewatch.tasks.step import flow


@dataclass(frozen=True)
class Scored:
    plan: Plan | None
    windows: dict[Detector, int]
    until: datetime | None

    def __str__(self) -> str:
        if self.plan is None:
            before = f" up to {self.until.isoformat()}" if self.until else ""
            return f"There are no reports{before} to score."
        counts = " and ".join(f"{count:,} {detector} windows" for detector, count in self.windows.items())
        text = f"Scored {counts or 'nothing new'}, up to {self.plan.frontier:%Y-%m-%d %H:%M:%S} UTC."
        if oldest := self.plan.left_out:
            text += (
                f" Reports go back to {oldest:%Y-%m-%d}, before the scored period. To score those too, set "
                f"first_score_days to {(self.plan.frontier - oldest).days + 1} and run this command again."
            )
        return f"{text} {self.plan.too_late or ''}".strip()


@flow
def score(until: datetime | None = None) -> Scored:
    windows: Counter[Detector] = Counter()
    with sole_scorer(current_settings()) as scorer:
        plan = plan_work(scorer, aware(until))
        while plan and (batch := next_batch(scorer)):
            windows.update(score_batch(scorer, batch))
        finish_alerts(scorer)
    return Scored(plan, dict(windows), aware(until))
