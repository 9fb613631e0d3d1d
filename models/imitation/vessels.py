"""Gives each vessel a verdict from the scores of its recent windows, and raises the alerts for suspects.

One window proves little, so the scores are averaged over the time for which the vessel was watched.
"""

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
TOPICS_IN_REASON = 3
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

    @property
    def margin(self) -> Floats:
        """Positive where the window looks like fishing."""
        return self.log_odds - self.threshold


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


class Evidence(NamedTuple):
    """One row a vessel."""

    first_row: Ints  # of its windows
    mean: Floats  # weighted by the time watched
    minutes: Floats  # watched


def evidence_by_vessel(values: Floats, mmsi: Ints, evidence_min: Floats) -> Evidence:
    """Averages a value of each window. The windows are sorted by vessel."""
    starts = np.flatnonzero(run_starts(mmsi))
    minutes = np.add.reduceat(evidence_min, starts)
    return Evidence(starts, np.add.reduceat(values * evidence_min.astype(float), starts) / minutes, minutes)


def judge_vessels(mmsi: Ints, ship_class: Ints, gear_name: Flags, scores: WindowScores) -> VesselVerdicts:
    """`mmsi` is sorted, and holds every vessel of `scores`."""
    vessel = np.searchsorted(mmsi, scores.mmsi)
    evidence_min = np.bincount(vessel, scores.evidence_min, len(mmsi)).astype(float)
    log_odds, threshold = np.full((2, len(mmsi)), np.nan)
    log_odds[evidence_min > 0] = evidence_by_vessel(scores.log_odds, scores.mmsi, scores.evidence_min).mean
    threshold[evidence_min > 0] = evidence_by_vessel(scores.threshold, scores.mmsi, scores.evidence_min).mean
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
    rows = np.flatnonzero(scores.margin >= min(0, scores.margin.max()))
    rows = np.split(rows, np.flatnonzero(np.diff(scores.minute[rows]) > EPISODE_GAP_MIN) + 1)[-1]
    for part in np.split(rows, np.searchsorted(scores.minute[rows], sorted(each.minute for each in splits))):
        if len(part):
            worse = any(each.in_closure and each.minute <= scores.minute[part[0]] for each in splits)
            yield _alert(scores, part, float(worse))


def _alert(scores: WindowScores, rows: Ints, magnitude: float) -> Alert:
    episode, key = scores[rows], rows[scores.margin[rows].argmax()]
    (mean_margin,) = evidence_by_vessel(scores.margin, scores.mmsi, scores.evidence_min).mean
    return Alert(
        mmsi=int(scores.mmsi[0]),
        kind="imitation",
        started_at=time_of(episode.first_minute.min()),
        ended_at=time_of(episode.last_minute.max()),
        key_at=time_of(scores.last_minute[key]),
        score=float(expit(mean_margin / 2)),
        longitude=float(scores.longitude[key]),
        latitude=float(scores.latitude[key]),
        reason=_reason(scores, episode),
        magnitude=magnitude,
    )


def _reason(watched: WindowScores, episode: WindowScores) -> str:
    signs = {
        Topic.SPEED: f"its speed (about {np.median(episode.speed_kn):.1f} kn)",
        Topic.TURNING: f"its turns (about {np.median(episode.turn_deg):.0f}° a minute)",
        Topic.JITTER: "its unsteady course and speed",
        Topic.RHYTHM: "its pattern of slow and fast periods",
        Topic.ROUTE: "the shape of its track",
        Topic.WATERS: "the area where it sails",
        Topic.BERTH: "the vessels that it moors or anchors near",
    }
    weight = episode.grounds.sum(axis=0)
    strongest = [signs[Topic(topic)] for topic in np.argsort(-weight)[:TOPICS_IN_REASON] if weight[topic] > 0]
    return (
        f"Reports its type as {ShipClass(watched.ship_class[0]).word}, but moved like a fishing vessel for "
        f"{episode.evidence_min.sum() / 60:.1f} of the {watched.evidence_min.sum() / 60:.1f} hours watched. "
        f"Main signs: {'; '.join(strongest) or 'no single one stands out'}. "
        "This is a reason to check, not proof."
    )
