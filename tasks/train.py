"""The tasks of training: read the history, train a model on it, and store it with the decision on it."""

from dataclasses import dataclass
from datetime import datetime

from prefect import get_run_logger, task

from wakewatch.config.settings import current_settings
from wakewatch.store.models import store_model
from wakewatch.store.session import connect
from wakewatch.tasks import TASK_OPTIONS
from wakewatch.training.candidate import Candidate, train_candidate
from wakewatch.training.sampling import TrainingData, pull_training_data


@dataclass(frozen=True)
class Trained:
    detector: str
    version: int | None  # None where no model came of it
    summary: str
    in_service: bool = False  # whether, after this, the detector has a current model
    failed: bool = False  # for another reason than too little data or time

    def __str__(self) -> str:
        return self.summary if self.failed else f"{self.detector.capitalize()} model: {self.summary}"


@task(**TASK_OPTIONS)
def extract_history(until: datetime | None) -> TrainingData:
    data = pull_training_data(current_settings(), until)
    span = data.sample.span
    get_run_logger().info(f"Read {len(data.history.reports):,} reports from {span.since} to {span.until}.")
    return data


@task(**TASK_OPTIONS)
def train_model(detector: str, data: TrainingData) -> Candidate:
    candidate = train_candidate(current_settings(), detector, data)
    get_run_logger().info(f"Trained the {detector} model {candidate.summary}")
    return candidate


@task(**TASK_OPTIONS)
def promote_model(new: Candidate) -> Trained:
    """Stores it, and makes it the current model if it has passed."""
    with connect(current_settings()) as connection:
        version, decision = store_model(
            connection, new.detector, new.period, new.files, new.record, new.decision, new.contest.current
        )
    get_run_logger().info(f"Stored the {new.detector} model as version {version}. {decision}")
    summary = f"version {version}, {new.summary} {decision}"
    if not decision.promoted:
        summary += f" To use it all the same, run `wakewatch models use {version}`."
    return Trained(new.detector, version, summary, decision.promoted or new.contest.rival is not None)
