"""Lanes: what other vessels do at a place."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from voyages import northbound, tracks_of

from wakewatch.models.ais.geometry import moved
from wakewatch.models.ais.lanes import Usual, learn_lanes
from wakewatch.models.ais.ships import Declarations

NO_TYPES = Declarations(*np.zeros((3, 0), int))


def usual_at(lanes, tracks, scale=0):
    steps = tracks[20:40]
    return np.median(lanes.near(steps, steps.mmsi, np.zeros(20)).usual[:, scale], axis=0)


def test_a_vessel_is_never_compared_with_itself():
    own = tracks_of(northbound(mmsi=1))
    lanes = learn_lanes(own, NO_TYPES)

    assert usual_at(lanes, own)[Usual.MOVING] == 0
    assert usual_at(lanes, tracks_of(northbound(mmsi=2)))[Usual.MOVING] > 0.5


def test_a_lane_tells_its_speed_and_direction():
    lanes = learn_lanes(tracks_of(*(northbound(speed_kn=12, mmsi=m) for m in range(2, 8))), NO_TYPES)
    slow = tracks_of(northbound(speed_kn=4))
    with_it = usual_at(lanes, slow)
    slow.course_deg[:] = 180
    against_it = usual_at(lanes, slow)

    assert np.expm1(with_it[Usual.LOG_SPEED]) == pytest.approx(12, abs=0.01)
    assert (with_it[Usual.AGAINST], against_it[Usual.ALONG]) == (0, 0)
    assert with_it[Usual.ALONG] == pytest.approx(against_it[Usual.AGAINST]) == pytest.approx(6, rel=0.25)


@given(st.one_of(st.floats(-180, 180), st.just(179.999)), st.floats(-70, 70))
def test_the_distance_to_a_lane_is_right_anywhere_even_across_the_date_line(lon, lat):
    lanes = learn_lanes(tracks_of(northbound(lon=lon, lat=lat + 0.001, mmsi=2)), NO_TYPES)
    usual = usual_at(
        lanes, tracks_of(northbound(lon=moved(lon, lat, 900.0, 0.0)[0], lat=lat + 0.001)), scale=1
    )

    assert usual[Usual.ASIDE_M] == pytest.approx(900, rel=0.05)
    assert usual[Usual.STARBOARD_M] == pytest.approx(-900, rel=0.05)


def test_the_size_follows_the_area_and_not_the_history():
    def size(vessels):
        return len(learn_lanes(tracks_of(*(northbound(mmsi=m) for m in range(vessels))), NO_TYPES))

    assert size(50) == size(500)
