"""From flagged steps to findings, an hour at a time, and from findings to episodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.alerts import Alert, chains, time_of
from wakewatch.models.anomaly.episodes import DURATION
from wakewatch.models.columns import Flags, Ints, ranges, run_starts
from wakewatch.models.episodes import Episodes
from wakewatch.models.rules.kinds import JOIN_GAP, RUNS_ON, Rule
from wakewatch.wording import duration


def sustained(tracks: Tracks, flags: Flags, least: int, minutes: int) -> Ints:
    """The flagged rows that are among `least` of one vessel within so many minutes."""
    rows = np.flatnonzero(flags)
    key = tracks.key[rows]
    count = np.searchsorted(key, key + minutes) - np.arange(len(rows))
    enough = np.flatnonzero(count >= least)
    return rows[np.unique(ranges(enough, count[enough])[0])]


def spells(tracks: Tracks, rows: Ints) -> Iterator[Tracks]:
    """Those of each vessel and clock hour, split where more than ten minutes lie between."""
    steps = tracks[rows]
    starts = run_starts(steps.mmsi, steps.minute // 60) | (np.diff(steps.minute, prepend=0) > 10)
    bounds = [*np.flatnonzero(starts), len(steps)]
    return (steps[bounds[n] : bounds[n + 1]] for n in range(len(bounds) - 1))


def finding(
    rule: Rule,
    spell: Tracks,
    key: int,
    score: float,
    reason: str,
    zone: str | None = None,
    magnitude: float = 0,
) -> Alert:
    """The reason may hold `DURATION`, which only the whole episode knows."""
    started_at, ended_at, key_at = (time_of(spell.minute[step]) for step in (0, -1, key))
    position = float(spell.lon[key]), float(spell.lat[key])
    return Alert(
        int(spell.mmsi[0]),
        rule.value,
        started_at,
        ended_at,
        key_at,
        score,
        *position,
        reason,
        zone,
        magnitude,
    )


def episodes_of(rule: Rule) -> Episodes:
    # Half as fast again is much worse. Other magnitudes are distances, which vary more.
    worse_factor = 1.5 if rule == Rule.SPEED_LIMIT else 3.0
    return Episodes(JOIN_GAP[rule], RUNS_ON[rule], partial(join_findings, rule), worse_factor)


def join_findings(rule: Rule, findings: Iterable[Alert]) -> Iterator[Alert]:
    by_zone = defaultdict(list)
    for found in findings:
        by_zone[found.rule_zone].append(found)
    for episode in (episode for own in by_zone.values() for episode in chains(own, JOIN_GAP[rule])):
        telling = max(episode, key=lambda each: each.score)
        started_at, ended_at = episode[0].started_at, max(each.ended_at for each in episode)
        reason = telling.reason.replace(DURATION, duration(ended_at - started_at), 1)
        yield replace(
            telling,
            started_at=started_at,
            ended_at=ended_at,
            reason=reason,
            magnitude=max(each.magnitude for each in episode),
        )
