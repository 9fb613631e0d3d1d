"""Removes old reports, verdicts, model files and runs. Each step says what it did.

Hours are closed to the scorer before anything of theirs goes, so that it never takes a loss for news, and a
step may stop anywhere.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from psycopg import errors
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.config.source import OWN_POSITIONS
from wakewatch.models.ais.ships import UNKNOWN_CODES
from wakewatch.models.registry import DETECTORS, LEARNED, RULES
from wakewatch.periods import HOUR, hour_of
from wakewatch.scoring.contexts import hours_reached
from wakewatch.sql import query
from wakewatch.store.models import previous_version
from wakewatch.store.session import connect, execute, run, transaction

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
RUNS_DAYS = 400  # a year, and time to report on it
# How far before its own hour a report can make windows due.
REACH = -min(hours_reached(detector)[0] for detector in DETECTORS) * HOUR
# What an open hour needs from before it: its windows' context, and two hours for the episodes that they join.
MARGIN = (max(hours_reached(detector)[-1] for detector in DETECTORS) + 2) * HOUR
DROP_ATTEMPTS, DROP_PAUSE_S = 3, 0.5
CHUNK_VESSELS = 500


def prune_reports(settings: Settings) -> str:
    """Those in `ais.positions`. The bureau's source is never opened."""
    if (days := settings.retention.reports_days) is None:
        return "Reports: all are kept."
    with _between_scorings(settings) as connection:
        rejects = run(connection, "retention.rejects", age=days * DAY).rowcount
        weeks, note = 0, _note(connection, settings, "reports_days", days)
        for name, monday in run(connection, "retention.weeks"):
            try:
                if not _drop_week(connection, settings, days, name, monday + WEEK):
                    break
            except (errors.LockNotAvailable, errors.DeadlockDetected):
                note += f" ais.{name} waits for the next run, since the reports are in use."
                break
            except errors.DependentObjectsStillExist as error:
                note += f" ais.{name} and later weeks stay, since {error.diag.message_detail}."
                break
            weeks += 1
    return f"Reports: removed {_count(weeks, 'week')} and {_count(rejects, 'rejected row')}.{note}"


def prune_verdicts(settings: Settings) -> str:
    if (days := settings.retention.verdicts_days) is None:
        return "Verdicts: all are kept."
    with _between_scorings(settings) as connection:
        windows, note = 0, _note(connection, settings, "verdicts_days", days)
        with transaction(connection):
            run(connection, "progress.hold_all_work")
            if before := _kept_since(connection, settings, days):
                run(connection, "retention.close_hours", since=before + MARGIN)
        if before:
            while removed := run(connection, "retention.anomaly_windows", before=before).rowcount:
                windows += removed
            windows += _remove_imitation_windows(connection, settings, before)
            run(connection, "retention.findings", before=before)
            longest_gap = max(rule.episodes.gap for rule in RULES.values())
            run(connection, "retention.rule_findings", before=before, gap=longest_gap)
            run(connection, "retention.hours", before=before)
            note = f" Those since {before:%Y-%m-%d %H:%M} UTC are kept.{note}"
    return f"Verdicts: removed {_count(windows, 'window')}.{note}"


def prune_models(settings: Settings) -> str:
    """Only their files, so that `models` and old verdicts can still name them."""
    if (days := settings.retention.models_days) is None:
        return "Models: all are kept."
    with _between_scorings(settings) as connection, transaction(connection):
        run(connection, "models.take_turn")
        fallbacks = [version for name in LEARNED if (version := previous_version(connection, name))]
        rows = run(connection, "retention.model_files", age=days * DAY, fallbacks=fallbacks)
        versions = [str(version) for (version,) in rows]
    listed = f" (version {', '.join(versions)})" if versions else ""
    return f"Models: removed the files of {_count(len(versions), 'model')}{listed}."


def prune_daily_reports(settings: Settings) -> str:
    """Only the files that the daily flow named."""
    if (days := settings.retention.daily_reports_days) is None:
        return "Daily reports: all are kept."
    oldest_kept = f"{datetime.now(settings.time_zone) - days * DAY:%Y-%m-%d}"
    files = (settings.home.expanduser() / "reports").glob("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].html")
    for path in (old := [path for path in files if path.stem < oldest_kept]):
        path.unlink()
    return f"Daily reports: removed {_count(len(old), 'file')}."


def prune_runs(settings: Settings) -> str:
    with connect(settings) as connection:
        runs = run(connection, "retention.runs", age=RUNS_DAYS * DAY).rowcount
    return f"Runs: removed {_count(runs, 'record')} older than {RUNS_DAYS} days."


@contextmanager
def _between_scorings(settings: Settings) -> Iterator[Connection]:
    with connect(settings) as connection:
        run(connection, "progress.lock")
        yield connection


def _kept_since(connection: Connection, settings: Settings, days: float) -> datetime | None:
    """`days` before the frontier, or earlier if `score` needs that. None until something is scored."""
    frontier = run(connection, "retention.frontier").scalar()
    if frontier is None:
        return None
    unfinished = run(connection, "retention.unfinished").scalar()
    watched = min(frontier - settings.late_hours * HOUR, unfinished or frontier)
    still_open = min(watched - REACH, frontier - settings.first_score_days * DAY)
    return hour_of(min(frontier - days * DAY, still_open - MARGIN))


def _note(connection: Connection, settings: Settings, setting: str, days: float) -> str:
    """Why more is kept than the setting asks for."""
    frontier = run(connection, "retention.frontier").scalar()
    if frontier is None:
        return " Nothing is scored yet, so there is no frontier to count back from."
    unfinished = run(connection, "retention.unfinished").scalar()
    least, reason = max(
        (settings.first_score_days, "first_score_days"), (settings.late_hours / 24, "late_hours")
    )
    note = f" retention.{setting} is {days:g}, but {reason} needs {least:g} days." if days < least else ""
    if unfinished and unfinished < frontier - max(days, least) * DAY:
        note += (
            f" Hours from {unfinished:%Y-%m-%d %H:%M} UTC stay until `wakewatch score` has dealt with them."
        )
    return note


def _drop_week(connection: Connection, settings: Settings, days: float, name: str, end: datetime) -> bool:
    """False if the week is to be kept."""
    source, attempts = settings.source, 0
    # With a source of the bureau's, loaded identities may describe reports that stay.
    all_ours = source.positions == OWN_POSITIONS and not source.url and not source.identities
    while (before := _kept_since(connection, settings, days)) and end <= before:
        try:
            with transaction(connection):
                run(connection, "progress.hold_all_work")
                run(connection, "retention.hold_loads")
                if _kept_since(connection, settings, days) != before:
                    continue  # a load has just ended
                run(connection, "retention.close_hours", since=end + MARGIN)
                if all_ours:
                    run(connection, "retention.identities", before=end, unknown=UNKNOWN_CODES)
                execute(connection, query("retention.drop_week").format(partition=name))
            return True
        except (errors.LockNotAvailable, errors.DeadlockDetected):
            if (attempts := attempts + 1) == DROP_ATTEMPTS:
                raise
            time.sleep(DROP_PAUSE_S)
    return False


def _remove_imitation_windows(connection: Connection, settings: Settings, before: datetime) -> int:
    from wakewatch.models.imitation.presets import PRESETS

    stride_min = min(preset.windowing.stride_min for preset in PRESETS.values())
    kept = {"before": before, "windows": settings.of("imitation").evidence_hours * 60 // stride_min}
    vessels = run(connection, "retention.vessels").scalar_one()
    chunks = (vessels[start : start + CHUNK_VESSELS] for start in range(0, len(vessels), CHUNK_VESSELS))
    return sum(
        run(connection, "retention.imitation_windows", vessels=each, **kept).rowcount for each in chunks
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
