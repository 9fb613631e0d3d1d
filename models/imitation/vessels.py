"""A verdict on each vessel, from the scores of its windows over the last days."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.alerts import Alert, time_of
from wakewatch.models.columns import Columns, Flags, Floats, Ints, run_starts
from wakewatch.models.episodes import Episodes
from wakewatch.models.imitation.features import Topic
from wakewatch.models.imitation.gear import judge_drift

LEAST_EVIDENCE_MIN = 30
GROUNDS = 3
EPISODE_GAP_MIN = 14 * 24 * 60  # a relapse after this long is a new case
EPISODES = Episodes(
    gap=timedelta(minutes=EPISODE_GAP_MIN), runs_on=timedelta(minutes=EPISODE_GAP_MIN), join=list
)


class Verdict(StrEnum):
    SUSPECTED = "suspected"
    CONSISTENT = "consistent"
    INSUFFICIENT_DATA = "insufficient_data"
    TYPE_UNKNOWN = "type_unknown"
    LIKELY_GEAR = "likely_gear"
    DECLARED_FISHING = "declared_fishing"


@dataclass(frozen=True)
class WindowScores(Columns):
    """Sorted by vessel and time. They hold all that a verdict needs, whichever models made them."""

    mmsi: Ints
    minute: Ints
    first_minute: Ints
    last_minute: Ints
    ship_class: Ints
    log_odds: Floats
    threshold: Floats
    evidence_min: Floats  # the window's share of the time watched, since windows overlap
    speed_kn: Floats  # the mean under way
    turn_deg: Floats  # the mean a minute under way
    longitude: Floats
    latitude: Floats
    grounds: Floats  # [window, Topic]: SHAP values, only where the window is over the threshold


@dataclass(frozen=True)
class VesselVerdicts(Columns):
    mmsi: Ints
    verdict: NDArray[np.str_]
    fishing_probability: Floats  # NaN without evidence
    evidence_min: Floats


class Split(NamedTuple):
    """The windows from this minute on are more than an earlier review covers."""

    minute: int
    in_closure: bool  # the vessel then began to work in a closure


def pool(values: Floats | Flags, mmsi: Ints, evidence_min: Floats) -> Floats:
    """Each vessel's mean of a value over the time watched. The rows are sorted by vessel."""
    starts = np.flatnonzero(run_starts(mmsi))
    return np.add.reduceat(values * evidence_min.astype(float), starts) / np.add.reduceat(
        evidence_min, starts
    )


def judge_vessels(mmsi: Ints, ship_class: Ints, gear_name: Flags, scores: WindowScores) -> VesselVerdicts:
    """`mmsi` is sorted, and holds every vessel of `scores`."""
    vessel = np.searchsorted(mmsi, scores.mmsi)
    evidence_min = np.bincount(vessel, scores.evidence_min, len(mmsi)).astype(float)
    log_odds, threshold = np.full((2, len(mmsi)), np.nan)
    log_odds[evidence_min > 0] = pool(scores.log_odds, scores.mmsi, scores.evidence_min)
    threshold[evidence_min > 0] = pool(scores.threshold, scores.mmsi, scores.evidence_min)
    drift = judge_drift(scores, vessel, evidence_min)
    over = (ship_class > ShipClass.FISHING) & (evidence_min >= LEAST_EVIDENCE_MIN) & (log_odds > threshold)
    rules = {
        Verdict.SUSPECTED: over & ~drift.certain,
        Verdict.LIKELY_GEAR: over | gear_name & drift.possible,
        Verdict.DECLARED_FISHING: ship_class == ShipClass.FISHING,
        Verdict.TYPE_UNKNOWN: ship_class == ShipClass.UNKNOWN,
        Verdict.INSUFFICIENT_DATA: evidence_min < LEAST_EVIDENCE_MIN,
    }
    verdict = np.select(list(rules.values()), [rule.value for rule in rules], Verdict.CONSISTENT.value)
    return VesselVerdicts(mmsi, verdict, expit(log_odds), evidence_min)


def suspected_under_any_class(scores: WindowScores) -> dict[int, WindowScores]:
    """By MMSI, the windows of the last class under which each vessel would be suspected."""
    found = []
    for ship_class in np.unique(scores.ship_class):
        own = scores[scores.ship_class == ship_class]
        mmsi = np.unique(own.mmsi)
        verdicts = judge_vessels(mmsi, np.full(len(mmsi), ship_class), np.zeros(len(mmsi), np.bool_), own)
        found += [own[own.mmsi == each] for each in mmsi[verdicts.verdict == Verdict.SUSPECTED]]
    return {int(each.mmsi[0]): each for each in sorted(found, key=lambda each: each.minute[-1])}


def raise_alerts(scores: WindowScores, splits: Sequence[Split]) -> Iterator[Alert]:
    """One suspected vessel's latest episode, in one part or more."""
    margin = scores.log_odds - scores.threshold
    rows = np.flatnonzero(margin >= min(0, margin.max()))
    rows = np.split(rows, np.flatnonzero(np.diff(scores.minute[rows]) > EPISODE_GAP_MIN) + 1)[-1]
    for part in np.split(rows, np.searchsorted(scores.minute[rows], sorted(each.minute for each in splits))):
        if len(part):
            worse = any(each.in_closure and each.minute <= scores.minute[part[0]] for each in splits)
            yield _alert(scores, part, float(worse))


def _alert(scores: WindowScores, rows: Ints, magnitude: float) -> Alert:
    margin = scores.log_odds - scores.threshold
    like, key = scores[rows], rows[margin[rows].argmax()]
    speed_kn, turn_deg = np.median(like.speed_kn), np.median(like.turn_deg)
    words = {
        Topic.SPEED: f"its speeds (about {speed_kn:.1f} kn)",
        Topic.TURNING: f"its turning (about {turn_deg:.0f}° a minute)",
        Topic.JITTER: "a small boat's unsteady course and speed",
        Topic.RHYTHM: "its rhythm of slow and fast spells",
        Topic.ROUTE: "the shape and timing of its track",
        Topic.WATERS: "the waters it keeps to",
        Topic.BERTH: "where it lies up, and among whom",
    }
    grounds = like.grounds.sum(axis=0)
    strongest = [words[Topic(topic)] for topic in np.argsort(-grounds)[:GROUNDS] if grounds[topic] > 0]
    return Alert(
        mmsi=int(scores.mmsi[0]),
        kind="imitation",
        started_at=time_of(like.first_minute.min()),
        ended_at=time_of(like.last_minute.max()),
        key_at=time_of(scores.last_minute[key]),
        score=float(expit(pool(margin, scores.mmsi, scores.evidence_min)[0] / 2)),
        longitude=float(scores.longitude[key]),
        latitude=float(scores.latitude[key]),
        reason=(
            f"Declares itself {ShipClass(scores.ship_class[0]).word}, but moved like a fishing vessel for "
            f"{like.evidence_min.sum() / 60:.1f} of {scores.evidence_min.sum() / 60:.1f} h watched, judging "
            f"by {'; '.join(strongest) or 'many small signs'}. Grounds for a check, not proof."
        ),
        magnitude=magnitude,
    )
