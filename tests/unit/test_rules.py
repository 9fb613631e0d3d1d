from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from voyages import NOON, northbound, reports

from wakewatch.models.history import History
from wakewatch.models.lines import line_of
from wakewatch.models.rules.dark import gone_dark, last_reports
from wakewatch.models.rules.identity import shared_mmsis, type_changes
from wakewatch.models.rules.in_zones import zone_findings
from wakewatch.models.rules.kinds import Rule
from wakewatch.models.rules.spells import join_findings
from wakewatch.models.ships import Declarations, ShipClass
from wakewatch.models.tracks import Reports, clean
from wakewatch.models.zones import Zone, ZoneKind

FISHING, CARGO, TANKER = ShipClass.FISHING, ShipClass.CARGO, ShipClass.TANKER
BOX = shapely.MultiPolygon([shapely.box(9, 50.051, 11, 50.151)])  # six miles from south to north


def history(*parts, declared=((0, CARGO),)):
    minutes, classes = np.array(declared).T
    return History(clean(Reports.join(parts)), Declarations(minutes * 0 + 1, NOON + minutes * 60, classes))


def in_zone(kind, speed_kn, ship_class=CARGO, limit=None, season=(101, 1231), time_zone="UTC"):
    voyage = history(northbound(200, speed_kn=speed_kn), declared=[(0, ship_class)])
    found = list(zone_findings(voyage, [Zone("Bank", kind, limit, *season, BOX)], ZoneInfo(time_zone)))
    return [alert for rule in Rule for alert in join_findings(rule, (f for f in found if f.kind == rule))]


def test_a_speed_limit_allows_a_knot_and_gives_one_alert_across_hours():
    (alert,) = in_zone(ZoneKind.SPEED_LIMIT, 6, limit=4)

    assert alert.reason == "up to 6.0 kn for 59 min in Bank, where the limit is 4 kn"
    assert f"{alert.started_at:%H:%M}" == "12:31"
    assert not in_zone(ZoneKind.SPEED_LIMIT, 6, limit=5.2)


def test_each_zone_has_its_own_alert():
    zones = [Zone(name, ZoneKind.NO_ENTRY, None, 101, 1231, BOX) for name in "AB"]

    alerts = join_findings(Rule.NO_ENTRY, zone_findings(history(northbound()), zones, ZoneInfo("UTC")))

    assert [(alert.rule_zone, alert.reason[-1]) for alert in alerts] == [("A", "A"), ("B", "B")]


def test_entering_is_an_alert_only_in_a_no_entry_area():
    assert [alert.kind for alert in in_zone(ZoneKind.NO_ENTRY, 12)] == ["no_entry"]
    assert not in_zone(ZoneKind.PORT, 12)


@pytest.mark.parametrize(
    ("speed_kn", "ship_class", "season", "time_zone", "alerts"),
    [
        (3, FISHING, (501, 816), "UTC", 1),
        (9, FISHING, (501, 816), "UTC", 0),
        (3, CARGO, (501, 816), "UTC", 0),
        (3, FISHING, (1101, 601), "UTC", 1),
        (3, FISHING, (1101, 601), "Pacific/Auckland", 0),
        (3, FISHING, (602, 531), "UTC", 0),
    ],
)
def test_fishing_in_a_closure_needs_the_type_the_speed_and_the_season(
    speed_kn, ship_class, season, time_zone, alerts
):
    assert len(in_zone(ZoneKind.CLOSURE, speed_kn, ship_class, None, season, time_zone)) == alerts


@pytest.mark.parametrize(
    ("declared", "reasons"),
    [
        ([(0, FISHING), (20, FISHING), (30, CARGO)], ["from fishing to cargo"]),
        ([(-9999, TANKER), (30, FISHING)], ["from tanker to fishing"]),
        ([(0, CARGO), (30, TANKER)], []),
        ([(0, CARGO), (30, FISHING), (36, CARGO)], []),
    ],
)
def test_only_a_lasting_change_from_or_to_fishing_counts(declared, reasons):
    found = type_changes(history(northbound(), declared=declared))

    assert [each.reason.partition("type ")[2] for each in found] == reasons


def test_two_hulls_are_one_alert_and_one_jump_is_none():
    first, second = northbound(180, every_s=120), northbound(180, every_s=120, lon=11)
    second = replace(second, time_s=second.time_s + 50)

    (alert,) = join_findings(Rule.SHARED_MMSI, shared_mmsis(history(first, second)))

    assert "71 km apart" in alert.reason
    assert not list(shared_mmsis(history(first[:40], second[40:])))


@pytest.mark.parametrize(
    ("others_until_min", "others_north_to", "back_at_min", "dark"),
    [(120, 50.3, None, True), (60, 50.3, None, False), (120, 50.12, None, False), (120, 50.3, 70, False)],
    ids=["dark", "receiver down", "edge of reception", "heard again"],
)
def test_silence_is_going_dark_only_where_others_are_heard(
    others_until_min, others_north_to, back_at_min, dark
):
    own = [northbound(30), *([reports([back_at_min * 60], 10, 50.2)] if back_at_min else [])]
    times, lats = np.arange(0, others_until_min * 60, 180), np.arange(50, others_north_to, 0.02)
    everyone = history(*own, *(reports(times, 10.01, lat, 0, mmsi=n + 2) for n, lat in enumerate(lats)))

    found = gone_dark(last_reports(everyone.tracks, everyone.reports), everyone.reports)

    assert [(alert.mmsi, f"{alert.started_at:%H:%M}") for alert in found] == [(1, "12:30")] * dark


@given(st.floats(179.9, 180), st.floats(-70, 70), st.sampled_from([-1, 1]))
def test_a_line_over_the_date_line_is_split_and_keeps_its_length(start, lat, way):
    lon = way * (start - 0.01 + np.arange(41) * 0.004)

    line = line_of(clean(reports(np.arange(41) * 60, (lon + 180) % 360 - 180, lat, 15)))

    assert len(line.geoms) == 2
    assert line.length == pytest.approx(0.16)
