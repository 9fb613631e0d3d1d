"""Models live in the database, so that any worker can score."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from wakewatch.db.session import Connection
from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.models.packing import Files
from wakewatch.sql import query
from wakewatch.tasks.periods import Period

# Covers the files and the features that they were trained on. A change to either needs a new number.
FORMAT = 1

_loaded: dict[Detector, tuple[str, object]] = {}


@dataclass(frozen=True)
class StoredModel:
    version: int
    metrics: dict[str, Any]


def store_model(
    connection: Connection, detector: Detector, period: Period, files: Files, metrics: dict[str, Any]
) -> int:
    """Makes it the current model of its detector, and returns its version."""
    row = {"detector": detector.value, "format": FORMAT, "metrics": Jsonb(metrics), **vars(period)}
    with connection.transaction():
        connection.execute(query("models.take_turn"))
        (version,) = next(connection.execute(query("models.store"), row))
        for name, content in files.items():
            connection.execute(query("models.store_file"), (version, name, content))
    return version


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
