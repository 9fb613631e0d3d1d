"""Stores and loads models. They live in the database, so that any worker can score."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Jsonb
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.models.packing import Files
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.store.session import run, run_for_each, transaction

if TYPE_CHECKING:
    from wakewatch.models.promotion import Decision

REPLACE_IT = "Run `wakewatch train` for a new model, or `wakewatch models use VERSION` for a stored one."

_loaded: dict[str, tuple[object, object]] = {}  # each detector's last model, with what identifies its files


class UnusableModelError(WakewatchError):
    """A stored model cannot be loaded: it has another format, or its files are missing or damaged."""

    def __init__(self, version: int, fault: str, advice: str = REPLACE_IT) -> None:
        super().__init__(version, fault, advice)  # all three, so that it can come back from a Dask worker
        self.version, self.fault, self.advice = version, fault, advice

    def __str__(self) -> str:
        return f"Model {self.version} {self.fault}. {self.advice}"


@dataclass(frozen=True)
class StoredModel:
    version: int
    metrics: dict[str, Any]
    data_until: datetime
    trained_at: datetime


def store_model(
    connection: Connection,
    detector: str,
    period: Period,
    files: Files,
    metrics: dict[str, Any],
    decision: "Decision",
    current: StoredModel | None,
) -> tuple[int, "Decision"]:
    """Returns its version, and the decision, which holds only while `current` is still the current model."""
    row = {
        "detector": detector,
        "format": LEARNED[detector].format,
        "metrics": Jsonb(metrics),
        **vars(period),
    }
    with transaction(connection):
        run(connection, "models.take_turn")
        if decision.promoted and current_models(connection).get(detector) != current:
            decision = replace(decision, promoted=False, reason="another model took over while it trained")
        version = run(connection, "models.store", decision=str(decision), **row).scalar_one()
        rows = ({"version": version, "name": name, "content": content} for name, content in files.items())
        run_for_each(connection, "models.store_file", rows)
        if decision.promoted:
            _promote(connection, detector, version, "")
    return version, decision


def make_current(connection: Connection, version: int) -> str:
    """Because an operator asks, if it can be loaded. Returns the name of its detector."""
    with transaction(connection):
        run(connection, "models.take_turn")
        refusal, advice = f"No usable model has version {version}", "`wakewatch models` lists the others."
        if not (detector := run(connection, "models.detector", version=version).scalar()):
            raise WakewatchError(f"{refusal}. {advice}")
        try:
            load_model(connection, detector, version)
        except UnusableModelError as error:
            raise WakewatchError(f"{refusal}: it {error.fault}. {advice}") from error
        note = f" Made current by hand on {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
        _promote(connection, detector, version, note)
    return detector


def previous_version(connection: Connection, detector: str) -> int | None:
    """The model that was promoted before the current one."""
    return run(connection, "models.previous", detector=detector).scalar()


def _promote(connection: Connection, detector: str, version: int, note: str) -> None:
    run(connection, "models.retire", detector=detector)
    run(connection, "models.promote", version=version, note=note)


def current_models(connection: Connection) -> dict[str, StoredModel]:
    return {detector: StoredModel(*rest) for detector, *rest in run(connection, "models.current")}


def load_model(connection: Connection, detector: str, version: int) -> Any:
    """Each detector's last one stays loaded while its files stay the same. Raises `UnusableModelError`."""
    identity = run(connection, "models.identity", version=version).first()
    if detector not in _loaded or _loaded[detector][0] != identity:
        files = load_files(connection, detector, version)
        try:
            _loaded[detector] = identity, LEARNED[detector].load(files)
        except (ImportError, MemoryError):  # faults of the machine, which say nothing about the model
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            raise UnusableModelError(version, f"has a missing or damaged file ({cause})") from error
    return _loaded[detector][1]


def load_files(connection: Connection, detector: str, version: int) -> Files:
    if not (rows := run(connection, "models.files", version=version).all()):
        raise UnusableModelError(version, "has no files")
    if (stored := rows[0].format) != (readable := LEARNED[detector].format):
        fault = f"is in format {stored}, and this wakewatch reads only {readable}"
        raise UnusableModelError(
            version, fault, "A newer wakewatch reads it. " * (stored > readable) + REPLACE_IT
        )
    return {row.name: row.content for row in rows}
