"""Runs a rule, stores its findings, and joins them into alerts."""

from datetime import datetime
from itertools import compress

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.ais.gaps import GapEdges, gap_edges
from wakewatch.models.ais.history import History
from wakewatch.models.alerts import Alert
from wakewatch.models.detector import Rule, RuleInput
from wakewatch.periods import Period, hour_of
from wakewatch.store.alerts import Written, reconcile
from wakewatch.store.copy import copy_in, unpack_array
from wakewatch.store.progress import Due
from wakewatch.store.session import run, run_for_each
from wakewatch.store.zones import stored_zones


def write_findings(
    connection: Connection, settings: Settings, rule: Rule, history: History, until: datetime, due: Due
) -> Written:
    edges = _store_gap_edges(connection, history, due) if rule.context.gap_edges else None
    given = RuleInput(
        history, until, stored_zones(connection), settings.time_zone, settings.of(rule.name), edges
    )
    found, scope = list(rule.find(given)), {"rule": rule.name, "vessels": due.vessels}
    if edges is None:
        minutes = np.array([each.started_at.timestamp() // 60 for each in found], np.int64)
        found = list(compress(found, due.holds(np.array([each.mmsi for each in found], np.int64), minutes)))
        due.forget(connection, "rule_findings", rule.name)
    else:  # such a finding may have begun long before the hours that are due
        found = [
            each for each in found if each.ended_at >= due.period.since and each.started_at < due.period.until
        ]
        run(connection, "rules.forget_overlapping", **scope, **vars(due.period))
    rows = ({"slot": hour_of(each.started_at), "rule": rule.name, **vars(each)} for each in found)
    run_for_each(connection, "rules.add_finding", rows)

    period = Period(
        min([due.period.since, *(each.started_at for each in found)]) - rule.episodes.gap,
        max([due.period.until, *(each.ended_at for each in found)]) + rule.episodes.gap,
    )
    stored = [
        Alert(*row) for row in run(connection, "rules.findings", kind=rule.kinds[0], **scope, **vars(period))
    ]
    return reconcile(connection, rule.name, due.vessels, period, stored, rule.episodes)


def _store_gap_edges(connection: Connection, history: History, due: Due) -> GapEdges:
    """A gap may be of any length, so its edges meet in the database. Returns those round the due hours."""
    edges = gap_edges(history)
    edges = edges[due.holds(edges.mmsi, (edges.time_s // 60).astype(np.int64))]
    due.forget(connection, "gap_edges")
    rows = {
        "mmsi": edges.mmsi,
        "slot": edges.time_s.astype(np.int64).astype("datetime64[s]"),
        "longitude": edges.lon,
        "latitude": edges.lat,
        "top_kn": edges.top_kn,
        "after_gap": pa.array(edges.after_gap.view(np.int8)),
    }
    copy_in(connection, "wakewatch.gap_edges", pa.table(rows))
    columns = run(connection, "rules.gap_edges", vessels=due.vessels, **vars(due.period)).one()
    return GapEdges(*map(unpack_array, columns, ("i4", "f8", "f8", "f8", "f4", "?")))
