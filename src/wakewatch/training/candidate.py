"""Trains a new model, and decides whether it is to replace the current one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from wakewatch.cluster import dask_client, for_workers, run_on_workers
from wakewatch.config.settings import Settings
from wakewatch.console import stage_progress
from wakewatch.errors import TooLittleDataError
from wakewatch.models.ais.history import History
from wakewatch.models.detector import Item, Result, TrainingJob, TrainingResult
from wakewatch.models.packing import Files
from wakewatch.models.promotion import Decision, judge_against, judge_first, judge_without_comparison
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.store.models import StoredModel, UnusableModelError, current_models
from wakewatch.store.session import connect
from wakewatch.training.reloading import reloads
from wakewatch.training.rival import Comparison, find_comparison, load_rival
from wakewatch.training.sampling import Sample, TrainingData, pull_sample

# Of `health.stale_model_days`, so that a weekly training replaces a model before it counts as old.
AGEING_SHARE = 0.5


@dataclass(frozen=True)
class Contest:
    """What a new model has to beat."""

    current: StoredModel | None = None
    current_fault: str | None = None  # why the current model is no rival
    comparison: Comparison | None = None  # where there is a rival, and traffic enough to compare on

    @property
    def rival(self) -> StoredModel | None:
        return None if self.current_fault else self.current


@dataclass(frozen=True)
class Candidate:
    """A trained model that is not yet stored."""

    detector: str
    period: Period  # that it trained on
    files: Files
    record: dict[str, Any]
    summary: str
    contest: Contest
    decision: Decision


@dataclass(frozen=True)
class DaskCluster:
    """Runs the parts of a training on workers, each of which can read the training's sample of reports."""

    settings: Settings
    sample: Sample

    def map(
        self, function: Callable[[Callable[[], History], Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        read_history = partial(pull_sample, for_workers(self.settings), self.sample)
        with dask_client(self.settings) as client:
            return run_on_workers(client, function, [(read_history, item) for item in items])


def find_contest(settings: Settings, detector: str, data: TrainingData, may_hold_out: bool = True) -> Contest:
    with connect(settings) as connection:
        if not (current := current_models(connection).get(detector)):
            return Contest()
        try:
            rival = load_rival(connection, detector, current)
        except UnusableModelError as error:
            return Contest(current, error.fault)
    return Contest(
        current, None, find_comparison(settings, detector, data, rival, current.data_until, may_hold_out)
    )


def train_candidate(
    settings: Settings, detector: str, data: TrainingData, may_hold_out: bool = True
) -> Candidate:
    """A retraining leaves out the newest hours, to be tested on them, unless it cannot do without them."""
    learned, contest = LEARNED[detector], find_contest(settings, detector, data, may_hold_out)
    used = (
        data.before(contest.comparison.since) if contest.comparison and contest.comparison.held_out else data
    )
    cluster = DaskCluster(settings, used.sample) if settings.dask_scheduler else None
    winners = [tuple(contest.rival.metrics["chromosome"])] if contest.rival else []
    try:
        with stage_progress(detector) as on_progress:
            job = TrainingJob(
                used.history, settings.of(detector), settings.seed, winners, on_progress, cluster
            )
            result = learned.train(job)
    except TooLittleDataError:
        if used is data:
            raise
        return train_candidate(settings, detector, data, may_hold_out=False)
    files, decision = learned.save(result.model), _decide(settings, detector, data, contest, result)
    if decision.promoted and not reloads(detector, result.model, files, used.history):
        decision = Decision(False, "its files do not give the same outputs in a new process")
    summary = f"from {len(used.history.reports):,} reports. {result.summary}"
    return Candidate(detector, used.sample.span, files, result.record, summary, contest, decision)


def _decide(
    settings: Settings, detector: str, data: TrainingData, contest: Contest, result: TrainingResult[Any]
) -> Decision:
    learned, current, comparison = LEARNED[detector], contest.current, contest.comparison
    own = learned.recorded_metrics(result.record)
    if current is None:
        return judge_first(own)
    if contest.current_fault:
        return judge_first(own, f"no rival, since model {current.version} {contest.current_fault}")
    if comparison:
        metrics = learned.validate(result.model, data.since(comparison.since), settings.of(detector))
        if not math.isnan(metrics.quality):
            where = f"the hours from {comparison.since:%Y-%m-%d %H:%M} UTC"
            where += " (which the current model trained on)" * (comparison.since < current.data_until)
            return judge_against(metrics, comparison.rival_metrics, where)
    ageing_after = timedelta(days=AGEING_SHARE * settings.health.stale_model_days)
    is_ageing = datetime.now(UTC) - current.trained_at > ageing_after
    return judge_without_comparison(own, learned.recorded_metrics(current.metrics), is_ageing)
