"""Keeps the reports round each alert, for its line on a map, its plots, and learning from its review."""

from datetime import timedelta

import numpy as np

from wakewatch.models.ais.lines import line_of
from wakewatch.models.packing import pack
from wakewatch.periods import HOUR, INSTANT, Period
from wakewatch.source.connections import Connections
from wakewatch.store.evidence import EVIDENCE_EACH_WAY
from wakewatch.store.session import run, transaction

BEFORE, AFTER = timedelta(minutes=70), timedelta(minutes=30)  # enough for the features of the first window
ALERTS_AT_A_TIME = 300


def keep_evidence(connections: Connections) -> None:
    """For all alerts that are new or revised."""
    while _keep_some(connections):
        pass


def _keep_some(connections: Connections) -> bool:
    store = connections.store
    with transaction(store):
        run(store, "progress.hold_all_work")
        if not (alerts := run(store, "alerts.outdated", most=ALERTS_AT_A_TIME).all()):
            return False
        end = run(store, "progress.frontier").scalar_one() + INSTANT
        spans = [
            Period(
                max(alert.started_at - BEFORE, alert.key_at - EVIDENCE_EACH_WAY),
                min(alert.ended_at + AFTER, alert.key_at + EVIDENCE_EACH_WAY, end),
            )
            for alert in alerts
        ]
        hours = sorted({hour for span in spans for hour in span.hours()})
        periods = [Period(hour, min(hour + HOUR, end)) for hour in hours]
        reports = connections.source.clean_reports(periods, np.unique([alert.mmsi for alert in alerts]))
        for alert, span in zip(alerts, spans, strict=True):
            own = reports[slice(*np.searchsorted(reports.mmsi, [alert.mmsi, alert.mmsi + 1]))]
            own = own[(own.time_s >= span.since.timestamp()) & (own.time_s < span.until.timestamp())]
            packed, line = pack(own.arrays()) if len(own) else None, line_of(own)
            run(
                store,
                "alerts.keep_evidence",
                id=alert.alert_id,
                reports=packed,
                track=line.wkb if line else None,
            )
    return True
