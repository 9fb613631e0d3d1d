"""The steps of scoring: plan what is due, then drain it in batches that each commit whole."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from wakewatch.db.session import connect
from wakewatch.detectors import RULES, Detector
from wakewatch.errors import WakewatchError
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.batch import score_due
from wakewatch.tasks.digests import context_of
from wakewatch.tasks.evidence import keep_evidence
from wakewatch.tasks.frontier import find_frontier
from wakewatch.tasks.identities import Identities
from wakewatch.tasks.model_store import current_models
from wakewatch.tasks.periods import HOUR, Period
from wakewatch.tasks.planning import Plan, Versions, plan, plan_again
from wakewatch.tasks.rule_alerts import judge_silences
from wakewatch.tasks.source import open_source
from wakewatch.tasks.step import step

BATCH_REPORTS, BATCH_HOURS = 5_000_000, 72
LONGEST_PAUSE = 6 * HOUR  # between due hours of one batch; any longer costs more than a new batch's context


@dataclass(frozen=True)
class Scorer:
    """The lock is held on the connection of `identities`."""

    identities: Identities
    settings: Settings

    def versions(self) -> Versions:
        if not (models := current_models(self.identities.connection)):
            raise WakewatchError(
                "There is no model yet. Load reports with `wakewatch ingest FILE`, "
                "then run `wakewatch train`."
            )
        versions: Versions = {detector: model.version for detector, model in models.items()}
        return versions | {RULES: None}


@contextmanager
def sole_scorer(settings: Settings) -> Iterator[Scorer]:
    """Waits for any other scorer. The lock ends with the connection, so a killed scorer holds up no one."""
    with connect(settings) as connection:
        connection.execute(query("progress.lock"))
        with open_source(settings) as source:
            yield Scorer(Identities(connection, source), settings)


@step
def plan_work(scorer: Scorer, until: datetime | None) -> Plan | None:
    """None where there are no reports yet."""
    versions = scorer.versions()
    frontier = find_frontier(scorer.identities.source, until)
    return plan(scorer.identities, scorer.settings, versions, frontier) if frontier else None


@step
def plan_period(scorer: Scorer, period: Period, drop_empty: bool) -> None:
    plan_again(scorer.identities, scorer.versions(), period, drop_empty)


def next_batch(scorer: Scorer) -> Period | None:
    """The oldest due hours, as many as fit in memory."""
    connection, batch = scorer.identities.connection, None
    for (hour,) in connection.execute(query("progress.due_hours"), {"most": BATCH_HOURS}).fetchall():
        longer = Period(batch.since if batch else hour, hour + HOUR)
        read = vars(context_of(Detector.IMITATION, longer))
        (reports,) = next(connection.execute(query("progress.reports_seen"), read))
        if batch and (reports > BATCH_REPORTS or hour - batch.until > LONGEST_PAUSE):
            break
        batch = longer
    return batch


@step
def score_batch(scorer: Scorer, batch: Period) -> Counter[Detector]:
    """Returns the number of windows written."""
    if scorer.settings.dask_scheduler:
        from wakewatch.tasks.cluster import score_shards

        return score_shards(scorer.settings, batch)
    return score_due(scorer.identities, scorer.settings, batch)


@step
def finish_alerts(scorer: Scorer) -> None:
    """The work that waits for all vessels' batches: who went dark, and each alert's evidence."""
    connection, source = scorer.identities.connection, scorer.identities.source
    while judge_silences(connection, scorer.settings, source):
        pass
    while keep_evidence(connection, source):
        pass
