"""Reads the reports that are kept round each alert, for its plots and for learning from its review."""

from sqlalchemy import Connection

from wakewatch.models.ais.history import Reviewed
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Reports
from wakewatch.models.packing import unpack
from wakewatch.periods import HOUR
from wakewatch.store.session import run

EVIDENCE_EACH_WAY = 3 * HOUR  # from the key moment of a long episode
MOST_REVIEWS = 3000  # that a training learns from


def evidence_of(connection: Connection, alert_id: int) -> Reports | None:
    return _reports(run(connection, "alerts.evidence", alert_id=alert_id).scalar())


def reviewed_alerts(connection: Connection) -> tuple[Reviewed, ...]:
    return tuple(
        Reviewed(
            mmsi, kind, confirmed, first_minute, last_minute, ShipClass[declared.upper()], _reports(packed)
        )
        for mmsi, kind, confirmed, first_minute, last_minute, declared, packed in run(
            connection, "alerts.reviewed", most=MOST_REVIEWS
        )
    )


def _reports(packed: bytes | None) -> Reports | None:
    return Reports(**unpack(packed)) if packed else None
