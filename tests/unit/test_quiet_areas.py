from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from wakewatch.models.ais.quiet_areas import (
    HourOfTraffic,
    cells_of,
    comparable_hours,
    low_traffic_share,
    quiet_areas,
)

MONDAY = datetime(2024, 6, 3, 12, tzinfo=UTC)
OSLO, BERGEN, NOT_AVAILABLE = (10.7, 59.9), (5.3, 60.4), (181, 91)


def traffic(vessels_by_place, reports_each=60):
    lon, lat = np.repeat(list(vessels_by_place), list(vessels_by_place.values()), axis=0).T
    return HourOfTraffic(MONDAY, reports_each * len(lon), cells_of(lon, lat))


USUAL = [traffic({OSLO: 100 + n, BERGEN: 300, NOT_AVAILABLE: 50}) for n in (-5, 0, 5)]


def test_the_area_of_a_dead_receiver_is_named_though_the_whole_looks_well():
    now = traffic({OSLO: 4, BERGEN: 310})

    (area,) = quiet_areas(now, USUAL)

    assert (str(area), area.vessels, area.usual_vessels) == ("59.75°N to 60°N, 10.5°E to 10.75°E", 4, 100)
    assert low_traffic_share(now, USUAL) is None


def test_a_slack_day_is_no_fault():
    now = traffic({OSLO: 50, BERGEN: 140})

    assert (quiet_areas(now, USUAL), low_traffic_share(now, USUAL)) == ([], None)


def test_a_feed_that_loses_three_quarters_evenly_is_thin():
    assert low_traffic_share(traffic({OSLO: 25, BERGEN: 75}), USUAL) == 0.25
    assert low_traffic_share(
        traffic({OSLO: 100, BERGEN: 300, NOT_AVAILABLE: 50}, 15), USUAL
    ) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("known_h", "days_back"), [(200, [3, 4, 5, 6, 7]), (50, [1, 2]), (2, [1 / 24, 2 / 24])]
)
def test_an_hour_is_compared_with_the_most_alike_that_are_known(known_h, days_back):
    known = [MONDAY - timedelta(hours=n) for n in range(known_h + 1)]

    assert set(comparable_hours(MONDAY, known)) == {MONDAY - timedelta(days=n) for n in days_back}
