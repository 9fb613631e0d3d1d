"""Keeps the reports round each alert, for its line on a map, its plots, and learning from its review."""

from datetime import timedelta

import numpy as np

from wakewatch.models.ais.history import Reviewed
from wakewatch.models.ais.lines import line_of
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Reports
from wakewatch.models.packing import pack, unpack
from wakewatch.periods import HOUR, INSTANT, Period
from wakewatch.source.reader import Source
from wakewatch.sql import query
from wakewatch.store.session import Connection

# Enough before for the features of the episode's first window. A long episode is kept round its key moment.
BEFORE, AFTER, EVIDENCE_EACH_WAY = timedelta(minutes=70), timedelta(minutes=30), 3 * HOUR
ALERTS_AT_A_TIME, MOST_REVIEWS = 300, 3000


def keep_evidence(connection: Connection, source: Source) -> bool:
    """For some of the alerts that are new or revised. False if there are none."""
    with connection.transaction():
        connection.execute(query("progress.hold_all_work"))
        if not (alerts := connection.execute(query("alerts.outdated"), (ALERTS_AT_A_TIME,)).fetchall()):
            return False
        (frontier,) = next(connection.execute(query("progress.frontier")))
        spans = [
            Period(
                max(start - BEFORE, key - EVIDENCE_EACH_WAY),
                min(end + AFTER, key + EVIDENCE_EACH_WAY, frontier + INSTANT),
            )
            for _, _, start, end, key in alerts
        ]
        hours = [
            Period(hour, min(hour + HOUR, frontier + INSTANT))
            for hour in sorted({hour for span in spans for hour in span.hours()})
        ]
        reports = source.clean_reports(hours, np.unique([alert[1] for alert in alerts]))
        for (alert_id, mmsi, *_), span in zip(alerts, spans, strict=True):
            own = reports[slice(*np.searchsorted(reports.mmsi, [mmsi, mmsi + 1]))]
            own = own[(own.time_s >= span.since.timestamp()) & (own.time_s < span.until.timestamp())]
            line = line_of(own)
            row = {"reports": pack(own.arrays()) if len(own) else None, "track": line.wkb if line else None}
            connection.execute(query("alerts.keep_evidence"), {"id": alert_id, **row}, prepare=False)
    return True


def evidence_of(connection: Connection, alert_id: int) -> Reports | None:
    found = connection.execute(query("alerts.evidence"), (alert_id,), binary=True).fetchone()
    return Reports(**unpack(found[0])) if found else None


def reviewed(connection: Connection) -> tuple[Reviewed, ...]:
    return tuple(
        Reviewed(
            mmsi,
            kind,
            confirmed,
            int(start.timestamp()) // 60,
            int(end.timestamp()) // 60,
            ShipClass[declared.upper()],
            Reports(**unpack(packed)) if packed else None,
        )
        for mmsi, kind, confirmed, start, end, declared, packed in connection.execute(
            query("alerts.reviewed"), (MOST_REVIEWS,), binary=True
        )
    )
