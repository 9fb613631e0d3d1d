"""The hourly flow: score all that is due, with the rules and whichever models exist."""

from dataclasses import dataclass
from datetime import datetime

from prefect import flow

from wakewatch.config.settings import current_settings
from wakewatch.errors import PartlyDoneError
from wakewatch.flows.hooks import announce
from wakewatch.monitoring.runs import recorded
from wakewatch.periods import aware
from wakewatch.scoring.outcome import Outcome
from wakewatch.scoring.planning import Plan
from wakewatch.tasks.plan import plan_scoring
from wakewatch.tasks.score import record_outcome, score_next_batch


@dataclass(frozen=True)
class Scored:
    plan: Plan | None
    windows: dict[str, int]  # by learned detector
    summary: str

    def __str__(self) -> str:
        return self.summary


@flow(persist_result=False, on_completion=[announce], on_failure=[announce])
def score(until: datetime | None = None) -> Scored:
    with recorded(current_settings(), "score") as run:
        plan = plan_scoring(aware(until))
        run.result = scored = score_all_due(plan, aware(until))
    return scored


def score_all_due(plan: Plan | None, until: datetime | None) -> Scored:
    """A detector that is down fails the run, once the others have done their work."""
    if plan is None:
        return Scored(
            None, {}, f"There are no reports{f' up to {until.isoformat()}' if until else ''} to score."
        )
    outcome = Outcome()
    while batch_outcome := score_next_batch(outcome):
        outcome.add(batch_outcome)
    summary = record_outcome(plan, outcome)
    if outcome.failures or outcome.missing_hours:
        raise PartlyDoneError(summary)
    return Scored(plan, dict(outcome.windows), summary)
