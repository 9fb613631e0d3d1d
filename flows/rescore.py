"""Score a period again, with the current models and whatever reports it now has."""

from dataclasses import replace
from datetime import datetime

from wakewatch.config.settings import current_settings
from wakewatch.flows.score import Scored, score_all_due
from wakewatch.periods import period_between
from wakewatch.scoring.lateness import too_late
from wakewatch.tasks.scoring import plan_period, plan_work, sole_scorer
from wakewatch.tasks.step import flow


@flow
def rescore(since: datetime, until: datetime, drop_empty: bool = False) -> Scored:
    period = period_between(since, until)
    with sole_scorer(current_settings()) as scorer:
        if plan := plan_work(scorer, None, period) if drop_empty else plan_work(scorer, period.until):
            plan_period(scorer, period, drop_empty)
            plan = replace(plan, left_out=None, too_late=too_late(scorer.identities.connection))
        return score_all_due(scorer, plan, period.until)
