"""The parts of the anomaly detector."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose
from voyages import NOON, northbound, tracks_of

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m
from wakewatch.models.ais.lanes import learn_lanes
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import Reports, build_tracks, clean
from wakewatch.models.ais.windows import Windows, cut_windows
from wakewatch.models.alerts import DURATION
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.models.anomaly.calibration import fit_tail, peaks
from wakewatch.models.anomaly.episodes import Finding, join_episodes
from wakewatch.models.anomaly.examples import real_examples
from wakewatch.models.anomaly.features import SIDEWAYS, step_features
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.labels import label_by_thresholds
from wakewatch.models.anomaly.manoeuvres import FAMILIES
from wakewatch.models.anomaly.planting import plant
from wakewatch.models.anomaly.reasons import explain

NO_TYPES = Declarations(*np.zeros((3, 0), int))
FAMILY = {family.name: family for family in FAMILIES}


@pytest.fixture(scope="module")
def lanes():
    fleet = (northbound(300, speed_kn=speed, mmsi=100 + i) for i, speed in enumerate([9, 9, 11, 13, 13]))
    return learn_lanes(tracks_of(*fleet), NO_TYPES)


def planted(name, cases=200):
    reports = clean(northbound(200))
    changed = plant(
        reports, build_tracks(reports), np.full(cases, 70), FAMILY[name], np.random.default_rng(0)
    )
    return changed, build_tracks(changed.reports)


def examples_of(tracks, lanes):
    return real_examples(tracks, cut_windows(tracks, WINDOWING, tracks.under_way), NO_TYPES, lanes)


@pytest.mark.parametrize("name", FAMILY)
def test_planting_leaves_the_track_before_the_onset_as_it_was(name):
    changed, tracks = planted(name, 20)
    before = tracks[tracks.minute <= changed.onset_minute[0]]

    assert_allclose(before.lat, northbound(200).lat[before.minute - NOON // 60])
    assert changed.label_mask.any(axis=1).mean() >= (0.7 if FAMILY[name].random_curve else 1)


@pytest.mark.parametrize("name", [name for name, family in FAMILY.items() if family.kind != Kind.POSITION])
def test_planted_manoeuvres_move_as_their_speed_and_course_say(name):
    _, t = planted(name)
    east, north = offset_m(t.lon[:-1], t.lat[:-1], t.lon[1:], t.lat[1:])
    told_m = t.speed_kn * KNOT_M_MIN * np.exp(1j * np.radians(t.course_deg))
    miss_m = np.abs(north + 1j * east - (told_m[1:] + told_m[:-1]) / 2)[
        ~t.first[1:] & (t.minute[1:] > NOON // 60 + 70)
    ]

    assert np.quantile(miss_m, 0.8) < 0.2 * 12 * KNOT_M_MIN
    assert not t.jump_m.any()


@pytest.mark.parametrize(
    ("name", "low_kn", "high_kn"), [("stop", 0, 2), ("crawl", 1, 7), ("race", 17, 37), ("harmless", 9, 15)]
)
def test_planted_speeds_are_what_their_names_say(name, low_kn, high_kn):
    changed, tracks = planted(name)
    low, high = np.quantile(tracks.speed_kn[changed.labelled_steps(tracks)], [0.2, 0.8])

    assert low_kn <= low <= high <= high_kn


def test_mirroring_the_sea_flips_exactly_the_sideways_features():
    own = planted("zigzag", 3)[0].reports
    fleet = Reports.join([northbound(300, lon=10 + i / 500, mmsi=100 + i) for i in range(3)])
    seen = []
    for side in (1, -1):
        tracks, others = (
            tracks_of(replace(r, lon=side * r.lon, cog=side * r.cog % 360)) for r in (own, fleet)
        )
        rows = np.arange(len(tracks))
        seen.append(step_features(tracks, rows, tracks.mmsi, rows * 0, learn_lanes(others, NO_TYPES)))
    seen[1][:, SIDEWAYS] *= -1

    assert np.abs(seen[0][:, SIDEWAYS]).max(axis=0).min() > 0.1
    assert_allclose(seen[0], seen[1], atol=0.02)


@pytest.mark.parametrize(
    ("speed_kn", "course_deg", "kind"), [(11, 5, "normal"), (6, 0, "speed"), (11, 12, "course")]
)
def test_the_published_thresholds_label_by_local_traffic(lanes, speed_kn, course_deg, kind):
    tracks = tracks_of(northbound(speed_kn=speed_kn))
    tracks.course_deg[:] = course_deg
    windows = cut_windows(tracks, WINDOWING, tracks.under_way)

    labelled = label_by_thresholds(examples_of(tracks, lanes), tracks, windows, lanes)

    assert {Kind(each).word for each in labelled.kind} == {kind}


@pytest.mark.parametrize(
    ("kind", "changes", "expected"),
    [
        (
            Kind.SPEED,
            {"speed_kn": 0.4},
            "Stopped for at least 9 min after making 12 kn, where other vessels make 9-13 kn",
        ),
        (
            Kind.SPEED,
            {"speed_kn": 3.1},
            "Slowed from 12 kn to 3.1 kn for 9 min, where other vessels make 9-13 kn",
        ),
        (Kind.SPEED, {"speed_kn": 25}, "Sped up from 12 kn to 25 kn for 9 min"),
        (Kind.SPEED, {"lon": 20}, "Made 12 kn for 9 min, in water with little traffic"),
        (Kind.POSITION, {"jump_m": 5000}, "Its position jumped 5.0 km"),
        (Kind.POSITION, {"lat": 50.1}, "reported speed and course for 9 min (off by up to 370 m a minute)"),
        (Kind.POSITION, {"lon": 10 + np.arange(31) * 0.00074}, "1.0 km from the nearest track"),
        (
            Kind.COURSE,
            {"course_deg": 170},
            "Turned round from course 000° to 170°, where traffic runs north and south",
        ),
        (Kind.COURSE, {"course_deg": 300}, "Turned to port from course 000° to 300°"),
        (Kind.COURSE, {"course_deg": np.arange(31) * 30 % 360}, "Went in circles for 9 min"),
        (
            Kind.COURSE,
            {"course_deg": np.arange(31) % 2 * 60},
            "Zigzagged for 9 min, with swings of up to 60°",
        ),
        (None, {}, "Changed speed or course unexpectedly"),
    ],
)
def test_a_reason_says_what_the_vessel_did_and_what_is_usual(lanes, kind, changes, expected):
    tracks = tracks_of(northbound())
    for name, value in changes.items():
        getattr(tracks, name)[30:] = value
    odd = tracks[30:50]

    reason = explain(kind, odd, tracks[15:31], lanes.near(odd, odd.mmsi, np.zeros(20)).usual)

    assert expected in reason.replace(DURATION, "9 min")


@pytest.mark.parametrize("true_anomalies", [0, 2])
def test_the_threshold_keeps_to_the_budget_on_fresh_traffic(true_anomalies):
    rng, count = np.random.default_rng(0), 30_000
    windows = Windows(np.arange(count) // 60, np.arange(count) % 60 * 10, *np.zeros((2, count), int))
    rates = []
    for _ in range(20):
        signal = rng.exponential(size=count)
        signal[rng.choice(count, true_anomalies)] = 100
        tail = fit_tail(signal, windows, hours=5000, per_1000_hours=3)
        rates.append((peaks(rng.exponential(size=count), windows) > tail.threshold).sum() / 5)

    assert np.mean(rates) + true_anomalies / 5 == pytest.approx(3 / 0.9, rel=0.2)


def test_findings_within_half_an_hour_are_one_episode_of_the_prevailing_kind():
    def finding(mmsi, start_min, kind, score=0.6):
        start = datetime(2024, 6, 1, tzinfo=UTC) + timedelta(minutes=start_min)
        return Finding(mmsi, kind, score, start, start + timedelta(minutes=10), start, 0, 0, DURATION)

    found = [finding(1, 0, 3), finding(1, 12, 3), finding(1, 52, 2, 0.9), finding(1, 93, 2), finding(2, 0, 1)]

    alerts = [(a.mmsi, a.kind, a.ended_at.minute, a.score, a.reason) for a in join_episodes(found[::-1])]

    assert alerts == [
        (1, "speed", 2, 0.9, "20 min"),
        (1, "course", 43, 0.6, "10 min"),
        (2, "position", 10, 0.6, "10 min"),
    ]


def test_the_clock_ends_work_that_would_overrun_the_budget():
    budget = TrainingBudget(minutes=0.001)

    assert sum(1 for _ in budget.progress(10**9, deadline=1)) < 10**9
    assert budget.cut_short
