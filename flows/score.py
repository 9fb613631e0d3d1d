"""The hourly flow: score all that is due, with the rules and whichever models exist."""

from dataclasses import dataclass
from datetime import datetime

from wakewatch.config.settings import current_settings
from wakewatch.detectors import RULES, Detector
from wakewatch.errors import PartlyDoneError, WakewatchError
from wakewatch.periods import aware
from wakewatch.scoring.planning import Plan
from wakewatch.tasks.scoring import (
    Scorer,
    due_batches,
    finish_alerts,
    plan_work,
    record_what_is_left,
    score_batch,
    sole_scorer,
)
from wakewatch.tasks.step import flow


@dataclass(frozen=True)
class Scored:
    plan: Plan | None
    windows: dict[Detector, int]
    until: datetime | None
    notes: tuple[str, ...] = ()
    has_model: bool = True

    def __str__(self) -> str:
        if self.plan is None:
            before = f" up to {self.until.isoformat()}" if self.until else ""
            return f"There are no reports{before} to score."
        counts = " and ".join(f"{count:,} {detector} windows" for detector, count in self.windows.items())
        counts = counts if self.has_model else "with the rules alone, until `wakewatch train` makes a model"
        text = f"Scored {counts or 'nothing new'}, up to {self.plan.frontier:%Y-%m-%d %H:%M:%S} UTC."
        if oldest := self.plan.left_out:
            text += (
                f" Reports go back to {oldest:%Y-%m-%d}, before the scored period. To score those too, set "
                f"first_score_days to {(self.plan.frontier - oldest).days + 1} and run this command again."
            )
        remarks = [str(remark) for remark in (self.plan.too_late, self.plan.unusable_rows) if remark]
        return "\n".join([" ".join([text, *remarks]).strip(), *self.notes])


@flow
def score(until: datetime | None = None) -> Scored:
    with sole_scorer(current_settings()) as scorer:
        plan = plan_work(scorer, aware(until))
        return score_all_due(scorer, plan, aware(until))


def score_all_due(scorer: Scorer, plan: Plan | None, until: datetime | None) -> Scored:
    """A detector that is down fails the run, once the others have done their work."""
    has_model = scorer.versions().keys() != {RULES}
    if plan is None and not has_model:
        raise WakewatchError(
            "There are no reports to score, and there is no model yet. Load reports with "
            "`wakewatch ingest FILE`, then run `wakewatch train`."
        )
    if plan is None:
        return Scored(None, {}, until)
    for batch in due_batches(scorer):
        score_batch(scorer, batch)
    finish_alerts(scorer)
    notes = record_what_is_left(scorer)
    scored = Scored(plan, dict(scorer.outcome.windows), until, tuple(notes), has_model)
    if scorer.outcome.failures or scorer.outcome.missing_hours:
        raise PartlyDoneError(str(scored))
    return scored
