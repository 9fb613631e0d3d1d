"""The steps of scoring: plan what is due, then drain it in batches that each commit whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from wakewatch.config.settings import Settings
from wakewatch.detectors import RULES, Detector
from wakewatch.periods import HOUR, LONG_AGO, Period
from wakewatch.scoring.batch import score_due
from wakewatch.scoring.digests import context_of
from wakewatch.scoring.evidence import keep_evidence
from wakewatch.scoring.losses import describe_loss, what_to_do
from wakewatch.scoring.outcome import Outcome
from wakewatch.scoring.planning import Plan, Versions, plan, plan_again
from wakewatch.scoring.rule_alerts import judge_silences
from wakewatch.source.identities import Identities
from wakewatch.source.reader import open_source
from wakewatch.sql import query
from wakewatch.store.models import UnusableModelError, current_models, load_model
from wakewatch.store.problems import Problem, record_problems
from wakewatch.store.session import connect
from wakewatch.tasks.step import step

BATCH_REPORTS, BATCH_HOURS = 5_000_000, 72
LONGEST_PAUSE = 6 * HOUR  # between due hours of one batch; any longer costs more than a new batch's context


@dataclass(frozen=True)
class Scorer:
    """The lock is held on the connection of `identities`."""

    identities: Identities
    settings: Settings
    outcome: Outcome = field(default_factory=Outcome)

    def versions(self) -> Versions:
        """The rules need no model."""
        models = current_models(self.identities.connection)
        versions: Versions = {detector: model.version for detector, model in models.items()}
        return versions | {RULES: None}

    def unusable_versions(self) -> list[int]:
        """The current models that this run has failed to load."""
        return [v for detector, v in self.versions().items() if v and detector in self.outcome.without_model]


@contextmanager
def sole_scorer(settings: Settings) -> Iterator[Scorer]:
    """Waits for any other scorer. The lock ends with the connection, so a killed scorer holds up no one."""
    with connect(settings) as connection:
        connection.execute(query("progress.lock"))
        with open_source(settings) as source:
            yield Scorer(Identities(connection, source), settings)


@step
def plan_work(scorer: Scorer, until: datetime | None, accepted_loss: Period | None = None) -> Plan | None:
    """None where there are no reports yet."""
    return plan(scorer.identities, scorer.settings, scorer.versions(), until, accepted_loss)


@step
def plan_period(scorer: Scorer, period: Period, drop_empty: bool) -> None:
    plan_again(scorer.identities, scorer.versions(), period, drop_empty)


def due_batches(scorer: Scorer) -> Iterator[Period]:
    """Oldest first, and each hour once, whether or not all of it could be scored."""
    connection, since = scorer.identities.connection, LONG_AGO
    connection.execute(query("health.note_backlog"))
    _replace_unusable_models(scorer)
    while batch := _next_batch(scorer, since):
        yield batch
        connection.execute(query("health.note_backlog"))
        since = batch.until


def _replace_unusable_models(scorer: Scorer) -> None:
    """An hour keeps the model that first scored it, unless that model can no longer be loaded."""
    connection, versions = scorer.identities.connection, scorer.versions()
    for name, version in connection.execute(query("progress.earlier_models_due")).fetchall():
        try:
            load_model(connection, Detector(name), version)
        except UnusableModelError:
            row = {"version": version, "current": versions.get(Detector(name), version)}
            connection.execute(query("progress.replace_model"), row)


def _next_batch(scorer: Scorer, since: datetime) -> Period | None:
    """As many due hours as fit in memory."""
    connection, batch = scorer.identities.connection, None
    wanted = {"since": since, "most": BATCH_HOURS, "unusable": scorer.unusable_versions()}
    for (hour,) in connection.execute(query("progress.due_hours"), wanted).fetchall():
        longer = Period(batch.since if batch else hour, hour + HOUR)
        read = vars(context_of(Detector.IMITATION, longer))
        (reports,) = next(connection.execute(query("progress.reports_seen"), read))
        if batch and (reports > BATCH_REPORTS or hour - batch.until > LONGEST_PAUSE):
            break
        batch = longer
    return batch


@step
def score_batch(scorer: Scorer, batch: Period) -> None:
    if scorer.settings.dask_scheduler:
        from wakewatch.cluster import score_shards

        for outcome in score_shards(scorer.settings, batch, scorer.unusable_versions()):
            scorer.outcome.add(outcome)
    else:
        scorer.outcome.add(score_due(scorer.identities, scorer.settings, batch, scorer.unusable_versions()))


@step
def finish_alerts(scorer: Scorer) -> None:
    """The work that waits for all vessels' batches: who went dark, and each alert's evidence."""
    connection, source = scorer.identities.connection, scorer.identities.source
    judge_silences(connection, scorer.settings, source, scorer.outcome)
    while keep_evidence(connection, source):
        pass


@step
def record_what_is_left(scorer: Scorer) -> list[str]:
    """Tells `reporting.health` what this run could not do, and returns that in words."""
    outcome, missing, locked = scorer.outcome, {}, {}
    if hours := outcome.missing_hours:
        missing["due"] = f"{describe_loss(hours)} {what_to_do(Period(hours[0], hours[-1] + HOUR))}"
    if outcome.locked:
        locked["alerts"] = f"Some alerts are locked, and wait for a later run. {outcome.locked}"
    left = {Problem.DETECTOR_DOWN: outcome.failures, Problem.MISSING_REPORTS: missing, Problem.LOCKED: locked}
    for problem, details in left.items():
        record_problems(scorer.identities.connection, problem, details)
    return [detail for details in left.values() for detail in details.values()]
