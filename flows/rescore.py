"""Score a period again, with the current models and whatever reports it now has."""

from datetime import datetime

from prefect import flow

from wakewatch.config.settings import current_settings
from wakewatch.flows.hooks import announce
from wakewatch.flows.score import Scored, score_all_due
from wakewatch.monitoring.runs import recorded
from wakewatch.periods import period_between
from wakewatch.tasks.plan import plan_scoring


@flow(persist_result=False, on_completion=[announce], on_failure=[announce])
def rescore(since: datetime, until: datetime, drop_empty: bool = False) -> Scored:
    with recorded(current_settings(), "rescore") as run:
        period = period_between(since, until)
        plan = plan_scoring(period.until, period, drop_empty)
        run.result = scored = score_all_due(plan, period.until)
    return scored
