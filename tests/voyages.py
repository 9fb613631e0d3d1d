"""Small hand-made voyages."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.ais.gaps import gap_edges
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import Declarations, ShipClass
from wakewatch.models.ais.tracks import Reports, build_tracks, clean
from wakewatch.models.detector import RuleInput
from wakewatch.models.registry import RULES

NOON = 1_717_243_200  # 2024-06-01 12:00 UTC
DEGREES_PER_KNOT_SECOND = 1852 / 3600 / 111_195


def reports(times_s, lon, lat, sog=np.nan, cog=np.nan, mmsi=1):
    columns = np.broadcast_arrays(mmsi, NOON + np.asarray(times_s), lon, lat, sog, cog)
    kinds = np.int32, float, float, float, np.float32, np.float32
    return Reports(*(np.array(column, kind) for column, kind in zip(columns, kinds, strict=True)))


def northbound(minutes=60, every_s=60, speed_kn=12.0, lon=10.0, lat=50.0, mmsi=1):
    times = np.arange(0, minutes * 60 + 1, every_s)
    return reports(times, lon, lat + times * speed_kn * DEGREES_PER_KNOT_SECOND, speed_kn, 0, mmsi)


def tracks_of(*parts):
    return build_tracks(clean(Reports.join(parts)))


def history(*parts, declared=((0, ShipClass.CARGO),)):
    """`declared` are the minutes at which vessel 1 declares each class."""
    minutes, classes = np.array(declared).T
    return History(clean(Reports.join(parts)), Declarations(minutes * 0 + 1, NOON + minutes * 60, classes))


def alerts_of(name, voyage, zones=(), time_zone="UTC"):
    """What a rule raises, with its default settings."""
    rule, until = RULES[name], datetime.fromtimestamp(voyage.reports.time_s.max(initial=0), UTC)
    given = RuleInput(voyage, until, zones, ZoneInfo(time_zone), rule.settings(), gap_edges(voyage))
    return list(rule.episodes.alerts(rule.find(given)))
