"""What a review covers."""

from datetime import UTC, datetime, timedelta

import pytest

from wakewatch.models.alerts import Alert
from wakewatch.models.anomaly.episodes import EPISODES
from wakewatch.models.episodes import Seen, covered

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)


def at(minute):
    return NOON + timedelta(minutes=minute)


def found(kind, first, last, score=0.7, hop_m=0.0):
    return Alert(1, kind, at(first), at(last), at(first), score, 0, 0, "", None, hop_m)


def is_covered(finding, *others, seen_hop_m=0.0):
    """By the review of a course alert from 12:00 to 12:20."""
    seen = Seen(["course"], at(0), at(20), 0.7, seen_hop_m, None)
    return finding in covered([finding, *others], seen, (at(0), at(20)), EPISODES)


RUNNING_ON = [found("course", first, first + 20) for first in range(10, 200, 10)]


@pytest.mark.parametrize(
    ("finding", "others", "expected"),
    [
        pytest.param(found("course", 0, 20, 0.999), [], True, id="rescored"),
        pytest.param(found("speed", 5, 18), [], True, id="rescored as another kind"),
        pytest.param(found("course", 45, 55), [], True, id="after a short pause"),
        pytest.param(found("course", 100, 121), RUNNING_ON, True, id="running on"),
        pytest.param(found("speed", 30, 50), RUNNING_ON, True, id="one window named otherwise"),
        pytest.param(found("course", -40, -25), [], True, id="its start, from late reports"),
        pytest.param(found("course", 100, 121), [], False, id="a separate episode"),
        pytest.param(found("course", 150, 171), RUNNING_ON, False, id="long after"),
        pytest.param(found("speed", 25, 40), [], False, id="another kind"),
        pytest.param(found("speed", 18, 38), [], False, id="another kind at once"),
        pytest.param(found("position", 30, 50, hop_m=44e3), RUNNING_ON, False, id="a jump meanwhile"),
        pytest.param(found("position", 5, 15, hop_m=44e3), [], False, id="a jump from late reports"),
        pytest.param(found("course", 25, 40, 0.999), [], False, id="much clearer"),
        pytest.param(
            found("course", 25, 40, 0.999), [found("course", 10, 30, 0.99)], True, id="reviewed early"
        ),
    ],
)
def test_a_review_covers_what_was_seen_and_its_running_on(finding, others, expected):
    assert is_covered(finding, *others) == expected


@pytest.mark.parametrize(("seen_m", "expected"), [(500, False), (40e3, True)])
def test_a_far_longer_jump_than_the_one_seen_is_not_covered(seen_m, expected):
    assert is_covered(found("course", 10, 25, hop_m=44e3), seen_hop_m=seen_m) == expected
