import math

import pytest

from wakewatch.models.promotion import Metrics, judge_against, judge_first, judge_without_comparison


def mark(quality, alerts=0):
    return Metrics("AUC", quality, 0.5, 0.01, alerts, budgeted=5)


@pytest.mark.parametrize(("quality", "promoted"), [(0.9, True), (0.55, False), (math.nan, False)])
def test_a_first_model_must_clearly_beat_chance(quality, promoted):
    assert judge_first(mark(quality)).promoted == promoted


@pytest.mark.parametrize(
    ("new", "current", "says"),
    [
        (mark(0.95), mark(0.90), "Promoted"),
        (mark(0.895, alerts=18), mark(0.90), "Promoted"),
        (mark(0.88), mark(0.90), "Not promoted: worse"),
        (mark(0.99, alerts=19), mark(0.90), "Not promoted: 19 alerts"),
        # Both are over the budget, which allows 18.
        (mark(0.90, alerts=30), mark(0.90, alerts=90), "Promoted"),
        (mark(0.87, alerts=30), mark(0.90, alerts=90), "Promoted"),
        (mark(0.95, alerts=90), mark(0.90, alerts=30), "Not promoted: 90 alerts"),
        (mark(0.90, alerts=31), mark(0.90, alerts=30), "Not promoted: 31 alerts"),
        (mark(0.95, alerts=31), mark(0.90, alerts=30), "Promoted"),
        (mark(0.87, alerts=29), mark(0.90, alerts=30), "Not promoted: worse"),
        # Only the current one is.
        (mark(0.87, alerts=5), mark(0.90, alerts=40), "Promoted"),
        (mark(0.70, alerts=5), mark(0.90, alerts=40), "Not promoted: worse"),
        # The current one keeps its budget by finding nothing.
        (mark(0.90, alerts=25), mark(0.52), "Promoted"),
    ],
)
def test_the_better_of_the_two_models_wins(new, current, says):
    assert str(judge_against(new, current, "those hours")).startswith(says)


@pytest.mark.parametrize(
    ("own", "current", "ageing", "promoted"),
    [
        (0.9, 0.9, False, True),
        (0.8, 0.9, False, False),
        (0.8, 0.9, True, True),
        (0.55, 0.9, True, False),
        (0.8, math.nan, False, True),
    ],
)
def test_with_no_comparison_a_better_mark_protects_only_a_young_model(own, current, ageing, promoted):
    assert judge_without_comparison(mark(own), mark(current), ageing).promoted == promoted
