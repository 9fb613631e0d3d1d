"""Writes the anomaly model's verdicts, and the alerts that follow from them."""

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.ais.history import History
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.alerts import time_of
from wakewatch.models.anomaly.episodes import EPISODES, PLAIN_JUMP_M, Finding
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.columns import vessel_time_key
from wakewatch.periods import Period
from wakewatch.scoring.vessels import Vessels
from wakewatch.store.alerts import Written, reconcile
from wakewatch.store.copy import copy_in
from wakewatch.store.progress import Due
from wakewatch.store.session import run, run_for_each

if TYPE_CHECKING:
    from wakewatch.models.anomaly.model import AnomalyModel

# Findings lie within their windows or the ones before, and join others a gap away.
REACH = EPISODES.gap + timedelta(minutes=WINDOWING.length_min)


def write(
    connection: Connection,
    settings: Settings,
    model: "AnomalyModel",
    history: History,
    vessels: Vessels,
    due: Due,
) -> Written:
    tracks = history.tracks
    windows = cut_windows(tracks, WINDOWING, tracks.under_way)
    wanted = due.holds(windows.mmsi, windows.minute)
    due.forget(connection, "anomaly_windows")
    due.forget(connection, "findings")
    if wanted.any():
        verdicts, findings = model.score(history, windows, wanted)
        windows = windows[wanted]
        slots = map(time_of, windows.minute[verdicts.label != Kind.NORMAL])
        last = tracks[windows.last_row]
        minutes = windows.minute, tracks.minute[windows.row], last.minute
        probabilities = {f"p_{kind.word}": verdicts.probabilities[:, kind] for kind in Kind}
        stride_ends = np.searchsorted(
            tracks.key, vessel_time_key(windows.mmsi, windows.minute) + WINDOWING.stride_min
        )
        under_way_min = (
            replace(windows, steps=stride_ends - windows.row).count(tracks.under_way).astype(np.int16)
        )
        rows = due.window_rows(
            windows.mmsi,
            minutes,
            last.lon,
            last.lat,
            label=verdicts.label,
            under_way_min=under_way_min,
            **probabilities,
        )
        copy_in(connection, "wakewatch.anomaly_windows", rows)
        run_for_each(
            connection,
            "verdicts.add_finding",
            ({"slot": slot, **vars(finding)} for slot, finding in zip(slots, findings, strict=True)),
        )

    period = Period(due.period.since - REACH, due.period.until + REACH)
    found = run(
        connection, "verdicts.findings", vessels=due.vessels, plain_jump_m=PLAIN_JUMP_M, **vars(period)
    )
    stored = [Finding(*row) for row in found]
    written = reconcile(connection, "anomaly", due.vessels, period, stored, EPISODES, due.version)
    return replace(written, windows=int(wanted.sum()))
