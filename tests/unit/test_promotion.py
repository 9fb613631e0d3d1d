import math

import pytest

from wakewatch.models.promotion import Mark, judge_against, judge_first


def mark(quality, alerts=0):
    return Mark("AUC", quality, 0.5, 0.01, alerts, budgeted=5)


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
        (mark(math.nan), mark(0.90), "Not promoted: those hours have too little"),
        (mark(0.9), mark(math.nan), "Not promoted: those hours have too little"),
    ],
)
def test_a_retrained_model_must_be_no_worse_and_keep_its_budget(new, current, says):
    assert str(judge_against(new, current, "those hours")).startswith(says)
