"""Score a period again, with the current models and whatever reports it now has."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from wakewatch.detectors import Detector
from wakewatch.flows.score import Scored
from wakewatch.settings import current_settings
from wakewatch.tasks.lateness import too_late
from wakewatch.tasks.periods import period_between
from wakewatch.tasks.scoring import (
    finish_alerts,
    next_batch,
    plan_period,
    plan_work,
    score_batch,
    sole_scorer,
)
from wakewatch.tasks.step import flow


@flow
def rescore(since: datetime, until: datetime, drop_empty: bool = False) -> Scored:
    period, windows = period_between(since, until), Counter[Detector]()
    with sole_scorer(current_settings()) as scorer:
        if plan := plan_work(scorer, None if drop_empty else period.until):
            plan_period(scorer, period, drop_empty)
            while batch := next_batch(scorer):
                windows.update(score_batch(scorer, batch))
            finish_alerts(scorer)
            plan = replace(plan, left_out=None, too_late=too_late(scorer.identities.connection))
    return Scored(plan, dict(windows), period.until)
