"""Models live in the database, so that any worker can score."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Jsonb

from wakewatch.db.session import Connection
from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.models.packing import Files
from wakewatch.sql import query
from wakewatch.tasks.periods import Period

if TYPE_CHECKING:
    from wakewatch.models.promotion import Decision

# Covers the files and the features that they were trained on. A change to either needs a new number.
FORMAT = 1

_loaded: dict[Detector, tuple[str, object]] = {}


@dataclass(frozen=True)
class StoredModel:
    version: int
    metrics: dict[str, Any]
    data_until: datetime


def store_model(
    connection: Connection,
    detector: Detector,
    period: Period,
    files: Files,
    metrics: dict[str, Any],
    decision: "Decision",
    rival: StoredModel | None,
) -> tuple[int, "Decision"]:
    """Returns its version, and the decision, which holds only while `rival` is still the current model."""
    row = {"detector": detector.value, "format": FORMAT, "metrics": Jsonb(metrics), **vars(period)}
    with connection.transaction():
        connection.execute(query("models.take_turn"))
        if decision.promoted and current_models(connection).get(detector) != rival:
            decision = replace(decision, promoted=False, reason="another model took over while it trained")
        (version,) = next(connection.execute(query("models.store"), row | {"decision": str(decision)}))
        for name, content in files.items():
            connection.execute(query("models.store_file"), (version, name, content))
        if decision.promoted:
            _promote(connection, detector, version, "")
    return version, decision


def make_current(connection: Connection, version: int) -> Detector:
    """On an operator's word."""
    with connection.transaction():
        connection.execute(query("models.take_turn"))
        if not (found := connection.execute(query("models.usable"), (version, FORMAT)).fetchone()):
            raise WakewatchError(f"No usable model has version {version}. `wakewatch models` lists them.")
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
    """The last one of each detector stays loaded."""
    (identity,) = next(connection.execute(query("models.identity"), (version,)))
    if detector not in _loaded or _loaded[detector][0] != identity:
        _loaded[detector] = identity, model_from(detector, load_files(connection, version))
    return _loaded[detector][1]


def model_from(detector: Detector, files: Files) -> Any:
    if detector == Detector.ANOMALY:
        from wakewatch.models.anomaly.model import AnomalyModel

        return AnomalyModel.from_files(files)
    from wakewatch.models.imitation.model import ImitationModel

    return ImitationModel.from_files(files)


def load_files(connection: Connection, version: int) -> Files:
    rows = connection.execute(query("models.files"), (version,), binary=True).fetchall()
    for stored_format, _, _ in rows:
        if stored_format != FORMAT:
            advice = "Upgrade wakewatch" if stored_format > FORMAT else "Use the wakewatch that trained it"
            raise WakewatchError(
                f"Model {version} is in format {stored_format}, and this wakewatch reads only {FORMAT}. "
                f"{advice} for the hours that it scores; `wakewatch train` makes a model for later ones."
            )
    return {name: content for _, name, content in rows}
