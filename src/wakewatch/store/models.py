"""Models live in the database, so that any worker can score."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Jsonb

from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.models.packing import Files
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.sql import query
from wakewatch.store.session import Connection

if TYPE_CHECKING:
    from wakewatch.models.promotion import Decision

REPLACE_IT = "Run `wakewatch train` for a new model, or `wakewatch models use VERSION` for a stored one."

_loaded: dict[Detector, tuple[object, object]] = {}


class UnusableModelError(WakewatchError):
    """A stored model cannot be loaded: it has another format, or its files are missing or damaged."""

    def __init__(self, version: int, fault: str, advice: str) -> None:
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
    detector: Detector,
    period: Period,
    files: Files,
    metrics: dict[str, Any],
    decision: "Decision",
    current: StoredModel | None,
) -> tuple[int, "Decision"]:
    """Returns its version, and the decision, which holds only while `current` is still the current model."""
    row = {
        "detector": detector.value,
        "format": LEARNED[detector].format,
        "metrics": Jsonb(metrics),
        **vars(period),
    }
    with connection.transaction():
        connection.execute(query("models.take_turn"))
        if decision.promoted and current_models(connection).get(detector) != current:
            decision = replace(decision, promoted=False, reason="another model took over while it trained")
        (version,) = next(connection.execute(query("models.store"), row | {"decision": str(decision)}))
        for name, content in files.items():
            connection.execute(query("models.store_file"), (version, name, content))
        if decision.promoted:
            _promote(connection, detector, version, "")
    return version, decision


def make_current(connection: Connection, version: int) -> Detector:
    """On an operator's word, if it can be loaded."""
    with connection.transaction():
        connection.execute(query("models.take_turn"))
        refusal, advice = f"No usable model has version {version}", "`wakewatch models` lists the others."
        if not (found := connection.execute(query("models.detector"), (version,)).fetchone()):
            raise WakewatchError(f"{refusal}. {advice}")
        try:
            read_model(connection, Detector(found[0]), version)
        except UnusableModelError as error:
            raise WakewatchError(f"{refusal}: it {error.fault}. {advice}") from error
        note = f" Made current by hand on {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
        _promote(connection, Detector(found[0]), version, note)
    return Detector(found[0])


def previous_version(connection: Connection, detector: Detector) -> int:
    (version,) = next(connection.execute(query("models.previous"), {"detector": detector.value}))
    if version is None:
        raise WakewatchError(f"No {detector} model was promoted before the current one.")
    return version


def _promote(connection: Connection, detector: Detector, version: int, note: str) -> None:
    connection.execute(query("models.retire"), (detector.value,))
    connection.execute(query("models.promote"), (note, version))


def current_models(connection: Connection) -> dict[Detector, StoredModel]:
    return {Detector(name): StoredModel(*rest) for name, *rest in connection.execute(query("models.current"))}


def load_model(connection: Connection, detector: Detector, version: int) -> object:
    """The last one of each detector stays loaded. Raises `UnusableModelError`."""
    identity = connection.execute(query("models.identity"), (version,)).fetchone()
    if detector not in _loaded or _loaded[detector][0] != identity:
        _loaded[detector] = identity, read_model(connection, detector, version)
    return _loaded[detector][1]


def read_model(connection: Connection, detector: Detector, version: int) -> Any:
    """From its files as they are now. Raises `UnusableModelError`."""
    files = load_files(connection, detector, version)
    try:
        return LEARNED[detector].load(files)
    except (ImportError, MemoryError):  # faults of the machine, which say nothing about the model
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise UnusableModelError(version, f"has a missing or damaged file ({cause})", REPLACE_IT) from error


def load_files(connection: Connection, detector: Detector, version: int) -> Files:
    rows = connection.execute(query("models.files"), (version,), binary=True).fetchall()
    if not rows:
        raise UnusableModelError(version, "has no files", REPLACE_IT)
    if (stored_format := rows[0][0]) != (known := LEARNED[detector].format):
        fault = f"is in format {stored_format}, and this wakewatch reads only {known}"
        advice = "A newer wakewatch reads it. " * (stored_format > known) + REPLACE_IT
        raise UnusableModelError(version, fault, advice)
    return {name: content for _, name, content in rows}
