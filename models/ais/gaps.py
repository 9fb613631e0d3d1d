"""Finds the last good position before each gap in a vessel's reports, and the first good one after it.

A position is good when the next two reports away from the gap agree with it, or in a sparse feed the next
one. So a stray fix is never taken for the edge of a gap.
"""

from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_S, great_circle_m
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import CLOCK_ERROR_S, MAX_GAP_S, SPEED_FACTOR, SPEED_MARGIN_KN, Reports
from wakewatch.models.columns import Columns, Flags, Floats, Ints, run_starts

# A vessel at rest on both sides of a gap may have run at full speed in between, so the limit is by its class.
# Small craft are fast, and also travel by road with the transponder on.
SHIP_TOP_KN, CRAFT_TOP_KN = 40.0, 80.0
SHIPS = ShipClass.CARGO, ShipClass.TANKER, ShipClass.TUG, ShipClass.FISHING
MARGIN_M = 2000.0  # for coarse satellite positions
MOST_STRAY_FIXES = 3  # that are passed over beside a gap
AGREE_WITHIN_S = 45 * 60  # as long as fits in the rules' context


@dataclass(frozen=True)
class GapEdges(Columns):
    """The good positions beside gaps, sorted by vessel and time."""

    mmsi: Ints
    time_s: Floats
    lon: Floats
    lat: Floats
    top_kn: Floats  # the most that the vessel can make
    after_gap: Flags


def gap_edges(history: History) -> GapEdges:
    reports = history.reports
    follows_gap = run_starts(reports.mmsi) | (np.diff(reports.time_s, prepend=0) > MAX_GAP_S)
    # One report a minute, so that a short burst of bad fixes does not agree with itself.
    rows = np.flatnonzero(run_starts(reports.minute_key))
    follows_gap = follows_gap[rows]
    after = _first_good(reports, rows, np.flatnonzero(follows_gap), 1)
    before = _first_good(reports, rows, np.flatnonzero(np.roll(follows_gap, -1)), -1)
    good = np.union1d(after, before)
    edges = reports[good]
    minutes = (edges.time_s // 300 * 5).astype(np.int64)  # scoring notices a late type at these times
    by_class = np.where(
        np.isin(history.declarations.at(edges.mmsi, minutes), SHIPS), SHIP_TOP_KN, CRAFT_TOP_KN
    )
    top_kn = np.fmax(by_class, edges.sog * SPEED_FACTOR + SPEED_MARGIN_KN).astype(np.float32)
    return GapEdges(edges.mmsi, edges.time_s // 1, edges.lon, edges.lat, top_kn, np.isin(good, after))


def _first_good(reports: Reports, rows: Ints, starts: Ints, direction: int) -> Ints:
    """Going from each of `rows[starts]` in a direction, the first report that the next ones agree with."""
    places = starts[:, None] + direction * np.arange(MOST_STRAY_FIXES + 3)
    run = rows[places.clip(0, max(len(rows) - 1, 0))]
    near = reports[run]
    usable = (places >= 0) & (places < len(rows)) & (near.mmsi == near.mmsi[:, :1])
    usable &= np.abs(near.time_s - near.time_s[:, :1]) <= AGREE_WITHIN_S
    apart_m = great_circle_m(near.lon[:, :-1], near.lat[:, :-1], near.lon[:, 1:], near.lat[:, 1:])
    agrees = usable[:, 1:] & (apart_m <= reach_m(CRAFT_TOP_KN, np.abs(np.diff(near.time_s))))
    far_apart = np.abs(np.diff(near.time_s)) > MAX_GAP_S
    good = agrees[:, :-1] & (agrees[:, 1:] | far_apart[:, :-1])
    return run[np.arange(len(run)), good.argmax(axis=1)][good.any(axis=1)]


def reach_m(speed_kn: Floats | float, time_s: Floats) -> Floats:
    return speed_kn * KNOT_M_S * (time_s + CLOCK_ERROR_S) + MARGIN_M
