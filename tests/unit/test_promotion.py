import math

import pytest

from wakewatch.models.promotion import Metrics, judge_against, judge_first, judge_without_comparison


def metrics(quality, alerts=0):
    return Metrics("AUC", quality, 0.5, 0.01, alerts, budgeted=5)


@pytest.mark.parametrize(("quality", "promoted"), [(0.9, True), (0.55, False), (math.nan, False)])
def test_a_first_model_must_clearly_beat_chance(quality, promoted):
    assert judge_first(metrics(quality)).promoted == promoted


@pytest.mark.parametrize(
    ("new", "current", "says"),
    [
        (metrics(0.95), metrics(0.90), "Promoted"),
        (metrics(0.895, alerts=18), metrics(0.90), "Promoted"),
        (metrics(0.88), metrics(0.90), "Not promoted: worse"),
        (metrics(0.99, alerts=19), metrics(0.90), "Not promoted: 19 alerts"),
        # Both are over the budget, which allows 18.
        (metrics(0.90, alerts=30), metrics(0.90, alerts=90), "Promoted"),
        (metrics(0.87, alerts=30), metrics(0.90, alerts=90), "Promoted"),
        (metrics(0.95, alerts=90), metrics(0.90, alerts=30), "Not promoted: 90 alerts"),
        (metrics(0.90, alerts=31), metrics(0.90, alerts=30), "Not promoted: 31 alerts"),
        (metrics(0.95, alerts=31), metrics(0.90, alerts=30), "Promoted"),
        (metrics(0.87, alerts=29), metrics(0.90, alerts=30), "Not promoted: worse"),
        # Only the current one is.
        (metrics(0.87, alerts=5), metrics(0.90, alerts=40), "Promoted"),
        (metrics(0.70, alerts=5), metrics(0.90, alerts=40), "Not promoted: worse"),
        # The current one keeps its budget by finding nothing.
        (metrics(0.90, alerts=25), metrics(0.52), "Promoted"),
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
def test_with_no_comparison_better_metrics_protect_only_a_recent_model(own, current, ageing, promoted):
    assert judge_without_comparison(metrics(own), metrics(current), ageing).promoted == promoted
