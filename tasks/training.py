"""The steps of training: train a model, test it, and store it with the decision on it."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from wakewatch.cluster import DaskCluster
from wakewatch.config.settings import Settings, current_settings
from wakewatch.console import stage_progress
from wakewatch.detectors import Detector
from wakewatch.errors import TooLittleDataError, TooLittleTimeError
from wakewatch.models.detector import TrainingJob
from wakewatch.models.promotion import Decision, judge_against, judge_first, judge_without_comparison
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.source.reader import open_source
from wakewatch.store.models import StoredModel, UnusableModelError, current_models, store_model
from wakewatch.store.session import connect
from wakewatch.tasks.step import step
from wakewatch.training.reloading import reloads
from wakewatch.training.rival import Comparison, find_comparison, load_rival
from wakewatch.training.sampling import MOST_REPORTS, Sample, pull_sample, sample_of, training_period

# Of `health.stale_model_days`, so that a weekly training replaces a model before it counts as old.
AGEING_SHARE = 0.5


@dataclass(frozen=True)
class Assignment:
    detector: Detector
    period: Period  # the hours for training and testing together
    sample: Sample  # what it trains on
    current: StoredModel | None
    current_fault: str | None  # why the current model is no rival
    comparison: Comparison | None  # where there is a rival, and traffic enough to compare on

    @property
    def rival(self) -> StoredModel | None:
        return None if self.current_fault else self.current


@dataclass(frozen=True)
class Trained:
    detector: Detector
    version: int | None  # None where the data cannot support the model
    summary: str
    in_service: bool = False  # whether, after this, the detector has a current model

    def __str__(self) -> str:
        return f"{self.detector.capitalize()} model: {self.summary}"


@step
def assign(detector: Detector, until: datetime | None) -> Assignment:
    """A retraining leaves out the newest hours, to be tested on them."""
    settings = current_settings()
    with open_source(settings) as source:
        period = training_period(source, settings, until)
    return _assign(settings, detector, period, may_hold_out=True)


def _assign(settings: Settings, detector: Detector, period: Period, may_hold_out: bool) -> Assignment:
    fault, comparison = None, None
    with connect(settings) as connection, open_source(settings) as source:
        if current := current_models(connection).get(detector):
            try:
                rival = load_rival(connection, detector, current)
            except UnusableModelError as error:
                fault = error.fault
            else:
                comparison = find_comparison(settings, source, detector, rival, period, current, may_hold_out)
        until = comparison.period.since if comparison and comparison.held_out else period.until
        sample = sample_of(source, Period(period.since, until), MOST_REPORTS, settings.seed)
    return Assignment(detector, period, sample, current, fault, comparison)


@step
def train_model(assignment: Assignment) -> Trained:
    settings, detector = current_settings(), assignment.detector
    try:
        return _train(settings, assignment)
    except (TooLittleDataError, TooLittleTimeError) as error:
        held_out = assignment.comparison and assignment.comparison.held_out
        if not (held_out and isinstance(error, TooLittleDataError)):
            return Trained(detector, None, f"not trained: {error}")
    # The test hours took what the training needs.
    return train_model(_assign(settings, detector, assignment.period, may_hold_out=False))


def _train(settings: Settings, assignment: Assignment) -> Trained:
    detector, rival = assignment.detector, assignment.rival
    history, learned = pull_sample(settings, assignment.sample), LEARNED[detector]
    cluster = DaskCluster(settings, assignment.sample) if settings.dask_scheduler else None
    winners = [tuple(rival.metrics["chromosome"])] if rival else []
    with stage_progress(detector) as on_progress:
        job = TrainingJob(history, getattr(settings, detector), settings.seed, winners, on_progress, cluster)
        result = learned.train(job)
    model, files = result.model, learned.save(result.model)
    decision = _decide(settings, assignment, model, result.record)
    if decision.promoted and not reloads(detector, model, files, history):
        decision = Decision(False, "its files do not give the same outputs in a new process")
    with connect(settings) as connection:
        whole = Period(assignment.sample.periods[0].since, assignment.sample.periods[-1].until)
        version, decision = store_model(
            connection, detector, whole, files, result.record, decision, assignment.current
        )
    summary = f"version {version}, from {len(history.reports):,} reports. {result.summary} {decision}"
    if not decision.promoted:
        summary += f" To use it all the same, run `wakewatch models use {version}`."
    return Trained(detector, version, summary, decision.promoted or rival is not None)


def _decide(settings: Settings, assignment: Assignment, model: Any, metrics: dict[str, Any]) -> Decision:
    learned, current, comparison = LEARNED[assignment.detector], assignment.current, assignment.comparison
    own = learned.recorded_metrics(metrics)
    if current is None:
        return judge_first(own)
    if assignment.current_fault:
        return judge_first(own, f"no rival, since model {current.version} {assignment.current_fault}")
    if comparison:
        history, since = pull_sample(settings, comparison.sample), comparison.sample.periods[0].since
        mark = learned.validate(model, history, getattr(settings, assignment.detector))
        if not math.isnan(mark.quality):
            where = f"the hours from {since:%Y-%m-%d %H:%M} UTC"
            where += " (which the current model trained on)" * (since < current.data_until)
            return judge_against(mark, comparison.rival_mark, where)
    ageing_after = timedelta(days=AGEING_SHARE * settings.health.stale_model_days)
    is_ageing = datetime.now(UTC) - current.trained_at > ageing_after
    return judge_without_comparison(own, learned.recorded_metrics(current.metrics), is_ageing)
