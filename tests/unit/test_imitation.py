"""The parts of the imitation monitor."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from voyages import northbound, tracks_of

from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import learn_lanes
from wakewatch.models.ais.ships import Declarations, ShipClass
from wakewatch.models.ais.tracks import clean
from wakewatch.models.imitation.boosting import DEFAULT_GENES, Samples, boost, weighted_loss
from wakewatch.models.imitation.calibration import calibrate
from wakewatch.models.imitation.features import TOPICS, Topic
from wakewatch.models.imitation.forest import cross_fit
from wakewatch.models.imitation.presets import DEFAULT, PAPER
from wakewatch.models.imitation.vessels import WindowScores, judge_vessels, raise_alerts

NO_TYPES = Declarations(*np.zeros((3, 0), int))
FISHING, CARGO = ShipClass.FISHING, ShipClass.CARGO


def described(preset, reports):
    tracks, windows = preset.windows(History(clean(reports), NO_TYPES))
    return preset.describe(tracks, windows, learn_lanes(tracks_of(northbound(mmsi=9)), NO_TYPES))


def fleet(rng, vessels=120):
    """A third are fishing, which shows in the first feature. The second gives each vessel away."""
    mmsi = np.arange(vessels).repeat(10)
    ship_class = np.where(mmsi % 3 == 0, FISHING, CARGO)
    features = np.column_stack([(ship_class == FISHING) + rng.normal(0, 0.5, len(mmsi)), mmsi])
    return Samples(features, mmsi, ship_class, np.full(len(mmsi), 20.0))


def scores(mmsi, log_odds, minutes=20.0, speed_kn=3.0):
    mmsi, log_odds, minutes, speed_kn = np.broadcast_arrays(mmsi, log_odds, minutes, speed_kn)
    start, zeros = 28_620_000 + 20 * np.arange(len(mmsi)), np.zeros(len(mmsi))
    grounds = np.outer(log_odds > 0, np.eye(len(Topic))[[Topic.SPEED, Topic.RHYTHM]].T @ [2, 1])
    kinds = np.full(len(mmsi), CARGO)
    return WindowScores(
        mmsi, start, start, start + 59, kinds, log_odds, zeros, minutes, speed_kn, *[zeros] * 3, grounds
    )


def test_the_papers_windows_are_sixty_points_at_step_five_with_24_features():
    voyage = northbound(74)
    voyage.sog[:] = np.random.default_rng(0).gamma(9, size=75)
    speeds = voyage.sog[:60]

    features = described(PAPER, voyage)

    assert features.shape == (4, 24)
    moments = speeds.mean(), (speeds**2).mean(), speeds.var(), stats.skew(speeds), stats.kurtosis(speeds) + 3
    assert_allclose(features[0, :9], [1, 10, voyage.lat[:60].mean(), 750, *moments], rtol=1e-4)


def test_a_fast_ship_has_windows_under_the_default_but_none_under_the_papers_cut():
    voyage = northbound(120, speed_kn=20)

    assert len(described(PAPER, voyage)) == 0
    assert described(DEFAULT, voyage).shape == (8, len(TOPICS))


def test_time_at_the_quay_is_not_judged():
    assert len(described(DEFAULT, northbound(300, speed_kn=0))) == 0


def test_neither_the_mmsi_nor_the_rate_of_reports_is_a_feature():
    slow, quick = northbound(180, every_s=180, mmsi=1), northbound(180, every_s=10, mmsi=367_000_000)

    assert_allclose(described(DEFAULT, slow), described(DEFAULT, quick), rtol=1e-4, atol=1e-4)


def test_a_missed_fishing_vessel_costs_twice_a_false_suspicion():
    fishing, equal = np.array([True, False]), np.ones(2)

    missed, suspected = (weighted_loss(np.array([x, x]), fishing, equal) for x in (-30.0, 30.0))

    assert missed == pytest.approx(2 * suspected)


def test_early_stopping_leaves_only_the_trees_up_to_the_best_round():
    rng = np.random.default_rng(0)
    samples = fleet(rng)
    noise = replace(samples, features=rng.random(samples.features.shape))

    assert boost(noise, DEFAULT_GENES, 300, 0, stop_on=rng.random(len(noise)) < 0.3).num_boosted_rounds() < 30


def test_a_vessels_own_label_has_no_say_in_its_score():
    samples = fleet(np.random.default_rng(0))
    lying = replace(samples, ship_class=np.where(samples.mmsi == 30, CARGO, samples.ship_class))

    honest, disguised = (
        cross_fit(s, [CARGO], DEFAULT_GENES, 5, 50, 0).log_odds(samples, CARGO) for s in (samples, lying)
    )

    assert_array_equal(honest[samples.mmsi == 30], disguised[samples.mmsi == 30])
    assert (honest != disguised).any()


@pytest.mark.parametrize("impostors", [0, 40, 100])
def test_impostors_among_the_vessels_do_not_raise_the_threshold(impostors):
    rng, rates, shares = np.random.default_rng(0), [], []
    for _ in range(20):
        declared = np.concatenate([rng.normal(-3, 2, 1000), rng.normal(5, 2, impostors)])
        c = calibrate(declared, rng.normal(5, 2, 200), false_suspicion=0.005)
        rates.append(stats.norm.sf((c.threshold - c.intercept) / c.slope, -3, 2))
        shares.append(c.impostor_share)

    assert 0.003 < np.mean(rates) < 0.007
    assert np.mean(shares) == pytest.approx(impostors / (1000 + impostors), abs=0.005)


def test_the_probability_is_calibrated():
    rng = np.random.default_rng(0)
    declared = np.concatenate([rng.normal(-3, 2, 9500), rng.normal(5, 2, 500)])

    c = calibrate(declared, rng.normal(5, 2, 2000), false_suspicion=0.005)

    # Bayes' rule for these two normal distributions, with one impostor to 19 honest vessels.
    assert c.log_odds(np.array([1.0, 3.0])) == pytest.approx(np.array([0, 4]) - np.log(19), abs=0.5)


def test_all_six_verdicts():
    vessels = {
        1: (CARGO, False, scores([1, 1], 3.0), "suspected"),
        2: (CARGO, False, scores([2, 2], [1.0, -3.0]), "consistent"),
        3: (CARGO, False, scores([3], 3.0), "insufficient_data"),
        4: (ShipClass.UNKNOWN, False, scores([4, 4], 3.0), "type_unknown"),
        5: (CARGO, True, scores([5, 5], -3.0), "likely_gear"),
        6: (FISHING, False, scores([6, 6], 3.0), "declared_fishing"),
        7: (CARGO, True, scores([7, 7], -3.0, speed_kn=[3, 9]), "consistent"),  # no buoy makes 9 kn
    }
    classes, gear_names, windows, expected = zip(*vessels.values(), strict=True)

    judged = judge_vessels(
        np.array([*vessels]), np.array(classes), np.array(gear_names), WindowScores.join(windows)
    )

    assert judged.verdict.tolist() == list(expected)
    assert judged.fishing_probability[1] == pytest.approx(1 / (1 + np.e))


@pytest.mark.parametrize("named_like_gear", [False, True])
@pytest.mark.parametrize(
    ("miles_by_window", "verdict"),
    [
        pytest.param([1] * 24, "suspected", id="one long tow"),
        pytest.param(([1] * 9 + [-1] * 9) * 3, "suspected", id="to and fro"),
        pytest.param(([1] * 6 + [0.2] * 2 + [-1] * 6 + [0.2] * 2) * 3, "suspected", id="slowing to haul"),
        pytest.param([1] * 48, "likely_gear", id="carried by a current"),
    ],
)
def test_only_its_motion_clears_what_looks_like_fishing(named_like_gear, miles_by_window, verdict):
    windows = replace(scores([1] * len(miles_by_window), 3.0), latitude=np.cumsum(miles_by_window) / 60)

    judged = judge_vessels(np.array([1]), np.array([CARGO]), np.array([named_like_gear]), windows)

    assert judged.verdict.tolist() == [verdict]


def test_the_reason_names_the_strongest_grounds_and_asks_only_for_a_check():
    (alert,) = raise_alerts(scores([1] * 6, [4.0, 4, 4, -1, -1, -1]), [])

    assert alert.reason == (
        "Reports its type as cargo, but moved like a fishing vessel for 1.0 of the 2.0 hours watched. "
        "Main signs: its speed (about 3.0 kn); its pattern of slow and fast periods. "
        "This is a reason to check, not proof."
    )
