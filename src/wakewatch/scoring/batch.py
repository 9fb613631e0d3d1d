"""Chooses the next batch of due hours, and scores it in one transaction.

Each detector writes under a savepoint of its own. What one cannot do stays due for it alone.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
import psycopg
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.ais.history import History
from wakewatch.models.ais.tracks import clean
from wakewatch.models.columns import Ints, run_starts, split_key, stable_hash, vessel_time_key
from wakewatch.models.registry import DETECTORS, LEARNED, RULES
from wakewatch.periods import HOUR, INSTANT, Period
from wakewatch.scoring import anomaly_verdicts, imitation_verdicts
from wakewatch.scoring.contexts import ALL_RULES, context_of, hours_reached
from wakewatch.scoring.losses import lost_many_reports, seen_counts
from wakewatch.scoring.outcome import Outcome
from wakewatch.scoring.planning import current_versions
from wakewatch.scoring.rule_findings import write_findings
from wakewatch.scoring.vessels import Vessels, refresh_vessels
from wakewatch.source.connections import Connections
from wakewatch.store.alerts import Written
from wakewatch.store.copy import unpack_array
from wakewatch.store.models import UnusableModelError, load_model
from wakewatch.store.progress import Due, add_due
from wakewatch.store.session import run, transaction

BATCH_REPORTS, BATCH_HOURS = 5_000_000, 72
LONGEST_PAUSE = 6 * HOUR  # between due hours of one batch; any longer costs more than a new batch's context
# Each learned detector has tables of verdicts of its own.
VERDICT_WRITERS: dict[str, Callable[..., Written]] = {
    "anomaly": anomaly_verdicts.write,
    "imitation": imitation_verdicts.write,
}

REFUSALS = psycopg.errors.LockNotAvailable, psycopg.errors.InsufficientPrivilege

Work = list[tuple[str, Due]]  # by detector


@dataclass(frozen=True)
class Shard:
    """One of several shares of the vessels, which workers score side by side."""

    number: int = 0
    count: int = 1


ALL_VESSELS = Shard()


def next_batch(connection: Connection, since: datetime, unusable: Collection[int]) -> Period | None:
    """The oldest due hours from a time on, as many as fit in memory, apart from `unusable` models'."""
    run(connection, "health.note_backlog")
    batch, wanted = None, {"since": since, "most": BATCH_HOURS, "unusable": list(unusable)}
    for hour in run(connection, "progress.due_hours", **wanted).scalars():
        longer = Period(batch.since if batch else hour, hour + HOUR)
        reports = run(connection, "progress.reports_seen", **vars(context_of(DETECTORS, longer))).scalar_one()
        if batch and (reports > BATCH_REPORTS or hour - batch.until > LONGEST_PAUSE):
            break
        batch = longer
    return batch


def replace_unusable_models(connection: Connection) -> None:
    """An hour keeps the model that first scored it, unless that model can no longer be loaded."""
    for name, version in run(connection, "progress.earlier_models_due"):
        try:
            load_model(connection, name, version)
        except UnusableModelError:
            current = current_versions(connection).get(name, version)
            run(connection, "progress.replace_model", version=version, current=current)


def score_batch(
    connections: Connections,
    settings: Settings,
    batch: Period,
    unusable: Collection[int],
    shard: Shard = ALL_VESSELS,
) -> Outcome:
    """Leaves the work of `unusable` models due. A shard also leaves that of rules that need all vessels."""
    store, outcome = connections.store, Outcome(batch.until)
    with transaction(store):
        run(store, "progress.hold_shard", shard=shard.number)
        frontier = run(store, "progress.frontier").scalar_one()
        work = _take_work(store, batch, frontier, shard)
        now, left = Work(), Work()
        for name, due in work:
            needs_all = shard.count > 1 and DETECTORS[name].context.other_vessels
            if settings.runs(name):
                (left if needs_all or due.version in unusable else now).append((name, due))
        if now:
            left += _score(connections, settings, now, frontier, outcome)
        run(store, "progress.take_turn")
        run(store, "verdicts.add_up_hours", **vars(batch))
        run(store, "progress.done", vessels=_vessels_of(work), **vars(batch))
        for name, due in left:
            for hour, vessels in due.by_hour():
                add_due(store, name, due.version, hour, vessels)
    return outcome


def _take_work(connection: Connection, batch: Period, frontier: datetime, shard: Shard) -> Work:
    """Hours become due for all rules at once. A rule has hours of its own only where it has fallen behind."""
    keys: dict[tuple[str, int | None], list[Ints]] = defaultdict(list)
    for due_for, version, hour, packed in run(connection, "progress.due", **vars(batch)):
        mmsi = unpack_array(packed, "i4")
        if len(mmsi := mmsi[(stable_hash(mmsi) * shard.count).astype(int) == shard.number]):
            for name in RULES if due_for == ALL_RULES else DETECTORS.keys() & {due_for}:
                keys[name, version].append(vessel_time_key(mmsi, np.array(_hour_number(hour))))
    return [
        (name, Due(version, np.unique(np.concatenate(parts)), batch, min(batch.until, frontier)))
        for (name, version), parts in keys.items()
    ]


def _score(
    connections: Connections, settings: Settings, work: Work, frontier: datetime, outcome: Outcome
) -> Work:
    """Returns what could not be done."""
    store, batch, due_vessels = connections.store, work[0][1].period, _vessels_of(work)
    context = context_of((name for name, _ in work), batch)
    context = Period(context.since, min(context.until, frontier + INSTANT))
    everyone = _read(connections, work, context)
    heard = everyone.reports.mmsi[run_starts(everyone.reports.mmsi)]
    # Where only a few vessels are due, the detectors that judge each one alone get just those.
    history = everyone
    if 2 * len(due_vessels) < len(heard):
        history = replace(everyone, reports=everyone.reports[np.isin(everyone.reports.mmsi, due_vessels)])
    outcome.reports = len(everyone.reports)
    outcome.missing_hours = _hours_gone_since_planning(connections, batch, everyone)
    missing = np.array([_hour_number(hour) for hour in outcome.missing_hours], np.int64)
    vessels, left = refresh_vessels(connections.identities, due_vessels, frontier), Work()
    for name, due in work:
        if needs_all := DETECTORS[name].context.other_vessels:
            due = due.for_vessels(np.union1d(heard, due.vessels))
        mmsi, hours = split_key(due.keys)
        undone = np.isin(hours, missing[:, None] + hours_reached(name))
        if not undone.all():
            given = everyone if needs_all else history
            write = partial(_write, store, settings, name, given, context, vessels, due.only(~undone))
            written = outcome.attempt(store, name, write)
            undone |= np.isin(mmsi, written.locked_vessels) if written else True
        left.append((name, due.only(undone)))
    return left


def _read(connections: Connections, work: Work, period: Period) -> History:
    """The due vessels' reports, or all if a detector needs them. Those are kept for the alerts' evidence."""
    source, vessels = connections.source, _vessels_of(work)
    with ThreadPoolExecutor(1) as meanwhile:  # loading the libraries takes as long as a day's reports
        loading = meanwhile.submit(_load_models, connections.store, work)
        if any(DETECTORS[name].context.other_vessels for name, _ in work):
            reports = source.keep(period)
            vessels = np.union1d(vessels, reports.mmsi[run_starts(reports.mmsi)])
        else:
            reports = clean(source.reports([period], vessels))
    loading.result()
    return History(reports, connections.identities.declarations(period, vessels))


def _load_models(connection: Connection, work: Work) -> None:
    for name, due in dict(work).items():
        if due.version:
            # A failure comes again when the detector runs, and is then its own.
            with suppress(UnusableModelError, ImportError, MemoryError, *REFUSALS), transaction(connection):
                load_model(connection, name, due.version)


def _write(
    connection: Connection,
    settings: Settings,
    name: str,
    history: History,
    context: Period,
    vessels: Vessels,
    due: Due,
) -> Written:
    if name in LEARNED and due.version:
        model = load_model(connection, name, due.version)
        return VERDICT_WRITERS[name](connection, settings, model, history, vessels, due)
    return write_findings(connection, settings, RULES[name], history, context.until - INSTANT, due)


def _hours_gone_since_planning(connections: Connections, batch: Period, history: History) -> set[datetime]:
    """Scored now, they would lose their verdicts, and nothing would tell when their reports came back."""
    hours = (history.reports.time_s // 3600).astype(np.int64) - _hour_number(batch.since)
    read = np.bincount(hours[hours >= 0], minlength=(batch.until - batch.since) // HOUR)
    return {
        hour
        for hour, seen in seen_counts(connections.store, batch).items()
        if lost_many_reports(seen.reports, read[(hour - batch.since) // HOUR])
        and lost_many_reports(seen.reports, connections.source.count(Period(hour, hour + HOUR)))
    }


def _vessels_of(work: Work) -> Ints:
    return np.unique(np.concatenate([np.zeros(0, np.int64), *(due.vessels for _, due in work)]))


def _hour_number(hour: datetime) -> int:
    return int(hour.timestamp()) // 3600
