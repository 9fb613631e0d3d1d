"""The steps of training: train a model, test it, and store it with the decision on it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from importlib import import_module
from typing import Any

from wakewatch.console import stage_progress
from wakewatch.db.session import connect
from wakewatch.detectors import Detector
from wakewatch.errors import TooLittleDataError, TooLittleTimeError
from wakewatch.models.promotion import Decision, judge_against, judge_first
from wakewatch.settings import Settings, current_settings
from wakewatch.tasks.model_store import StoredModel, current_models, read_model, store_model
from wakewatch.tasks.periods import Period
from wakewatch.tasks.reloading import reloads
from wakewatch.tasks.sampling import (
    MOST_REPORTS,
    MOST_TEST_REPORTS,
    Sample,
    newest_slice,
    pull_sample,
    sample_of,
    training_period,
)
from wakewatch.tasks.source import open_source
from wakewatch.tasks.step import step


@dataclass(frozen=True)
class Assignment:
    detector: Detector
    sample: Sample
    current: StoredModel | None
    test: Sample | None  # where there is a current model to compare with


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
    settings, test = current_settings(), None
    with connect(settings) as connection, open_source(settings) as source:
        period = training_period(source, settings, until)
        if current := current_models(connection).get(detector):
            newest = newest_slice(source, period, current.data_until)
            period = Period(period.since, newest.since)
            test = sample_of(source, newest, MOST_TEST_REPORTS, settings.seed)
        return Assignment(detector, sample_of(source, period, MOST_REPORTS, settings.seed), current, test)


@step
def train_model(assignment: Assignment) -> Trained:
    settings, detector, current = current_settings(), assignment.detector, assignment.current
    history, train = pull_sample(settings, assignment.sample), _trainer(detector)
    if settings.dask_scheduler and detector == Detector.ANOMALY:
        from wakewatch.tasks.cluster import give_lessons

        train = partial(train, spread=partial(give_lessons, settings, assignment.sample))
    winners = [tuple(current.metrics["chromosome"])] if current else []
    try:
        with stage_progress(detector) as on_progress:
            model, metrics = train(history, getattr(settings, detector), settings.seed, winners, on_progress)
    except (TooLittleDataError, TooLittleTimeError) as error:
        return Trained(detector, None, f"not trained: {error}")
    files = model.files()
    decision = _decide(settings, assignment, model, metrics)
    if decision.promoted and not reloads(detector, model, files, history):
        decision = Decision(False, "its files do not give the same outputs in a new process")
    with connect(settings) as connection:
        whole = Period(assignment.sample.periods[0].since, assignment.sample.periods[-1].until)
        version, decision = store_model(
            connection, detector, whole, files, asdict(metrics), decision, current
        )
    summary = f"version {version}, from {len(history.reports):,} reports. {metrics} {decision}"
    if not decision.promoted:
        summary += f" To use it all the same, run `wakewatch models use {version}`."
    return Trained(detector, version, summary, decision.promoted or current is not None)


def _decide(settings: Settings, assignment: Assignment, model: Any, metrics: Any) -> Decision:
    detector, current, test = assignment.detector, assignment.current, assignment.test
    exam = import_module(f"wakewatch.models.{detector}.exam")
    if current is None or test is None:
        return judge_first(exam.first_mark(metrics))
    with connect(settings) as connection:
        rival = read_model(connection, detector, current.version)
    history, since = pull_sample(settings, test), test.periods[0].since
    where = f"the hours from {since:%Y-%m-%d %H:%M} UTC"
    where += " (which the current model trained on)" * (since < current.data_until)
    new, old = (exam.mark(each, history, getattr(settings, detector)) for each in (model, rival))
    return judge_against(new, old, where)


def _trainer(detector: Detector) -> Callable[..., Any]:
    """Imported late, since only one of them needs TensorFlow."""
    return import_module(f"wakewatch.models.{detector}.training").train
