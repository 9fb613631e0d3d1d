"""Reports to tracks and windows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from voyages import DEGREES_PER_KNOT_SECOND, NOON, northbound, reports, tracks_of

from wakewatch.models.ais.geometry import moved, offset_m, wrap
from wakewatch.models.ais.ships import Declarations, ShipClass, class_of, is_vessel, named_like_gear
from wakewatch.models.ais.tracks import REACH_MIN, Cut, build_tracks, clean
from wakewatch.models.ais.windows import Windowing, cut_windows


@st.composite
def messy_reports(draw):
    """Three vessels with gaps, repeats, stray fixes and missing values."""
    rng, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, 400))
    times = np.cumsum(
        rng.choice([0, 1, 10, 30, 60, 200, 700], count, p=[0.1, 0.1, 0.2, 0.3, 0.2, 0.08, 0.02])
    )
    lat = (
        50
        + times * 8 * DEGREES_PER_KNOT_SECOND
        + 0.5 * (rng.random(count) < draw(st.sampled_from([0.1, 0.5])))
    )
    sog, cog = rng.choice([0, 7.5, 8, 102.3, np.nan], count), rng.choice([1, 359, 360, np.nan], count)
    return reports(times, 10.0, lat, sog, cog, rng.integers(1, 4, count))


def assert_same(tracks, others):
    for name, values in tracks.arrays().items():
        assert_array_equal(values, getattr(others, name), err_msg=name)


def test_a_minute_of_latitude_is_a_nautical_mile():
    assert offset_m(0.0, 60.0, 2 / 60, 60.0)[0] == pytest.approx(1852, rel=0.002)
    assert offset_m(0.0, 0.0, 0.0, 1 / 60)[1] == pytest.approx(1852, rel=0.002)


@given(st.floats(-180, 180), st.floats(-80, 80), st.floats(-5e4, 5e4), st.floats(-5e4, 5e4))
def test_moving_and_measuring_agree_anywhere(lon, lat, east_m, north_m):
    assert offset_m(lon, lat, *moved(lon, lat, east_m, north_m)) == pytest.approx((east_m, north_m), abs=0.01)


@pytest.mark.parametrize("every_s", [2, 9, 60, 75, 180])
def test_the_rate_of_reports_does_not_change_the_steps(every_s):
    tracks = tracks_of(northbound(30, every_s))

    assert_array_equal(tracks.minute, NOON // 60 + np.arange(31))
    assert_allclose(tracks.lat, 50 + np.arange(31) * 60 * 12 * DEGREES_PER_KNOT_SECOND, atol=1e-9)
    assert not tracks.jump_m.any()


def test_a_gap_over_ten_minutes_cuts_the_track():
    tracks = tracks_of(reports([0, 600, 1260, 1320], 10.0, 50.0, 0, 0))

    assert (tracks.minute - NOON // 60).tolist() == [*range(11), 21, 22]
    assert np.flatnonzero(tracks.first).tolist() == [0, 11]


def test_the_published_cut_breaks_a_fast_ship_at_every_report():
    def starts(speed_kn):
        return build_tracks(clean(northbound(10, speed_kn=speed_kn)), Cut(300, 500)).first.sum()

    assert (starts(16), starts(17)) == (1, 11)


def test_course_and_longitude_go_the_short_way_round():
    tracks = tracks_of(reports([30, 90], [179.999, -179.998], 0.5, 10, [350, 20]))

    assert (tracks.lon[0], tracks.course_deg[0], tracks.jump_m[0]) == pytest.approx((-179.9995, 5, 0))


def test_not_available_codes_are_replaced_by_what_the_positions_say():
    voyage = northbound(10)
    voyage.sog[:], voyage.cog[:] = 102.3, 360
    voyage.lon[3], voyage.lat[3] = 181, 91
    voyage.lon[6], voyage.lat[6] = 0, 0
    tracks = tracks_of(voyage)

    assert_allclose(tracks.speed_kn, 12, rtol=1e-4)
    assert_allclose(wrap(tracks.course_deg), 0, atol=1e-3)
    assert not tracks.jump_m.any()


def test_a_stray_fix_is_one_event_and_leaves_the_track_alone():
    voyage = northbound(10)
    voyage.lat[5] += 1
    tracks = tracks_of(voyage)

    assert tracks.jump_m[tracks.jump_m > 0] == pytest.approx([111_195 + 370], rel=1e-3)
    assert_allclose(tracks.lat, northbound(10).lat)


def test_a_lasting_jump_is_kept_and_has_no_steps_in_between():
    voyage = northbound(12, every_s=180)
    voyage.lon[2:] += 1
    tracks = tracks_of(voyage)

    assert np.count_nonzero(tracks.jump_m) == 1
    assert set(tracks.lon) == {10, 11}


def test_two_hulls_on_one_mmsi_give_the_same_steps_wherever_reading_starts():
    voyage = northbound(120)
    voyage.lon[1::2] += 1

    assert_same(tracks_of(voyage)[-60:], tracks_of(voyage[1:])[-60:])


def test_repeats_from_a_second_receiver_are_no_jump():
    voyage = northbound(10, every_s=2, speed_kn=30)
    echo = northbound(10, every_s=2, speed_kn=30)
    echo.time_s[:] += 9

    assert not tracks_of(voyage, echo).jump_m.any()


@given(messy_reports(), st.integers(0, 99))
def test_the_order_of_arrival_changes_nothing(voyage, seed):
    assert_same(tracks_of(voyage), tracks_of(voyage[np.random.default_rng(seed).permutation(len(voyage))]))


@settings(max_examples=200)
@given(messy_reports(), st.integers(0, 200), st.integers(0, 60))
def test_a_period_read_with_its_margin_gives_the_steps_of_the_whole(voyage, start, length):
    first, last = NOON // 60 + start, NOON // 60 + start + length
    minutes = voyage.time_s / 60
    part = tracks_of(voyage[(minutes >= first - REACH_MIN) & (minutes <= last + REACH_MIN)])
    whole = tracks_of(voyage)

    assert_same(*(tracks[(tracks.minute >= first) & (tracks.minute <= last)] for tracks in (part, whole)))


@given(messy_reports(), st.sampled_from([Windowing(20, 10, 8, 0, 20), Windowing(60, 5, 30, 0)]))
def test_windows_are_those_that_a_plain_search_of_the_clock_finds(voyage, windowing):
    tracks, expected = tracks_of(voyage), []
    for mmsi in np.unique(tracks.mmsi):
        own = tracks[tracks.mmsi == mmsi]
        for start in range(NOON // 60 - 60, own.minute.max() + 1, windowing.stride_min):
            before_end = own.minute < start + windowing.length_min
            minutes = own.minute[before_end & (own.minute >= start)]
            active = own.under_way[before_end & (own.minute >= start - windowing.linger_min)].any()
            if active and len(minutes) >= windowing.least_steps:
                expected.append((mmsi, start, minutes[0], minutes[-1]))

    w = cut_windows(tracks, windowing, tracks.under_way)

    assert [*zip(w.mmsi, w.minute, tracks.minute[w.row], tracks.minute[w.last_row], strict=True)] == expected


def test_type_codes_fall_in_their_classes():
    codes = {0: "unknown", 12: "unknown", 30: "fishing", 52: "tug", 50: "other", 79: "cargo", 1017: "tanker"}

    assert [ShipClass(each).word for each in class_of(np.array([*codes]))] == [*codes.values()]


def test_the_class_is_the_one_declared_at_the_time_or_else_the_first():
    declared = Declarations(np.array([5, 5, 7]), np.array([600, 1200, 6000]), np.array([3, 1, 4]))
    mmsi, minute = np.array([(4, 15), (5, 0), (5, 19), (5, 20), (6, 15), (7, 0), (8, 200)]).T

    assert declared.at(mmsi, minute).tolist() == [0, 3, 3, 1, 0, 4, 0]


def test_aircraft_marks_and_beacons_are_not_vessels_but_odd_numbers_are():
    assert not is_vessel(np.array([111232501, 992190917, 970123456])).any()
    assert is_vessel(np.array([367000140, 1234, 111111111, 982570100])).all()


def test_gear_is_told_from_ships_by_name():
    assert all(map(named_like_gear, ["NET 12", "FISHNET-3", "buoy_7", "HD-1234 87%", "NET05"]))
    assert not any(map(named_like_gear, ["JANET", "NETTIE", "PLANET OCEAN", "", None]))
