import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from voyages import alerts_of, history, northbound, reports

from wakewatch.models.ais.lines import line_of
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import clean
from wakewatch.models.ais.zones import Zone, ZoneKind
from wakewatch.models.registry import RULES

FISHING, CARGO, TANKER = ShipClass.FISHING, ShipClass.CARGO, ShipClass.TANKER
BOX = shapely.MultiPolygon([shapely.box(9, 50.051, 11, 50.151)])  # six miles from south to north


def in_zone(kind, speed_kn, ship_class=CARGO, limit=None, season=(101, 1231), time_zone="UTC"):
    voyage = history(northbound(200, speed_kn=speed_kn), declared=[(0, ship_class)])
    zones = [Zone("Bank", kind, limit, *season, BOX)]
    rules = "speed_limit", "no_entry", "closure_fishing"
    return [alert for rule in rules for alert in alerts_of(rule, voyage, zones, time_zone)]


def test_the_manual_lists_every_rule():
    section = (Path(__file__).parents[2] / "docs/alerts.md").read_text().partition("## Rules")[2]

    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == RULES.keys()


def test_a_speed_limit_allows_a_knot_and_gives_one_alert_across_hours():
    (alert,) = in_zone(ZoneKind.SPEED_LIMIT, 6, limit=4)

    assert alert.reason == "Made up to 6.0 kn for 59 min in Bank, where the limit is 4 kn"
    assert f"{alert.started_at:%H:%M}" == "12:31"
    assert not in_zone(ZoneKind.SPEED_LIMIT, 6, limit=5.2)


def test_each_zone_has_its_own_alert():
    zones = [Zone(name, ZoneKind.NO_ENTRY, None, 101, 1231, BOX) for name in "AB"]

    alerts = alerts_of("no_entry", history(northbound()), zones)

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
    found = alerts_of("type_change", history(northbound(), declared=declared))

    assert [each.reason.partition("type ")[2] for each in found] == reasons


def test_two_hulls_are_one_alert_and_one_jump_is_none():
    first, second = northbound(180, every_s=120), northbound(180, every_s=120, lon=11)
    second = replace(second, time_s=second.time_s + 50)

    (alert,) = alerts_of("shared_mmsi", history(first, second))

    assert "71 km apart" in alert.reason
    assert not alerts_of("shared_mmsi", history(first[:40], second[40:]))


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
    far_away = reports([9000], 50, 0, 0, mmsi=99)  # so the feed goes on
    everyone = history(
        *own, far_away, *(reports(times, 10.01, lat, 0, mmsi=n + 2) for n, lat in enumerate(lats))
    )

    found = alerts_of("dark", everyone)

    assert [(alert.mmsi, f"{alert.started_at:%H:%M}") for alert in found] == [(1, "12:30")] * dark


@given(st.floats(179.9, 180), st.floats(-70, 70), st.sampled_from([-1, 1]))
def test_a_line_over_the_date_line_is_split_and_keeps_its_length(start, lat, way):
    lon = way * (start - 0.01 + np.arange(41) * 0.004)

    line = line_of(clean(reports(np.arange(41) * 60, (lon + 180) % 360 - 180, lat, 15)))

    assert len(line.geoms) == 2
    assert line.length == pytest.approx(0.16)


def gap_jumps(*parts, declared=((0, CARGO),)):
    return alerts_of("jump", history(*parts, declared=declared))


def turning_up(after_min, north_km, reports_after=30, every_s=60):
    """An hour's voyage, and its sequel after a gap."""
    before = northbound(60, every_s)
    after = northbound(600, every_s, lat=before.lat[-1] + north_km / 111.195)[:reports_after]
    return before, replace(after, time_s=after.time_s + (60 + after_min) * 60)


@pytest.mark.parametrize("every_s", [2, 60, 900, 1800])
def test_a_jump_across_a_gap_is_a_position_alert(every_s):
    (alert,) = gap_jumps(*turning_up(11, 100, 500, every_s))

    assert (alert.kind, f"{alert.started_at:%H:%M} {alert.key_at:%H:%M}") == ("position", "13:00 13:11")
    assert alert.reason == "Its position jumped 100 km across a gap of 11 min, which would take 295 kn"


@pytest.mark.parametrize(("reports_after", "every_s", "alerts"), [(2, 60, 0), (3, 60, 1), (20, 2, 0)])
def test_later_reports_must_bear_the_new_place_out(reports_after, every_s, alerts):
    assert len(gap_jumps(*turning_up(11, 100, reports_after, every_s))) == alerts


@pytest.mark.parametrize("stray_min", [61, 75, 89])
def test_a_stray_fix_beside_or_inside_a_gap_neither_makes_nor_hides_a_jump(stray_min):
    stray = reports([stray_min * 60], 40, 10)

    assert not gap_jumps(*turning_up(30, 11), stray)
    assert [round(alert.magnitude / 1000) for alert in gap_jumps(*turning_up(30, 500), stray)] == [500]


def test_a_fast_craft_may_go_further_in_a_gap_than_a_ship():
    assert gap_jumps(*turning_up(60, 100))
    assert not gap_jumps(*turning_up(60, 100), declared=[(0, ShipClass.PLEASURE)])


@given(st.integers(11, 5000), st.floats(0, 35), st.floats(-180, 180), st.floats(-60, 60), st.floats(0, 360))
def test_no_distance_that_a_ship_can_sail_is_a_jump(gap_min, speed_kn, lon, lat, course_deg):
    far_lon, far_lat, _ = Geod(ellps="WGS84").fwd(lon, lat, course_deg, speed_kn * 1852 * gap_min / 60)
    times = np.arange(5) * 60

    assert not gap_jumps(
        reports(times, lon, lat, 0), reports(times + (4 + gap_min) * 60, far_lon, far_lat, 0)
    )
