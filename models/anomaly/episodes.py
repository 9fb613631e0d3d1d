"""Joins a vessel's abnormal windows that follow one another closely into one episode, which is one alert."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from wakewatch.models.alerts import DURATION, Alert, chains
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.episodes import Episodes

# A vessel that stops and goes on, or leaves its lane and comes back, has done one thing.
JOIN_GAP_MIN = 30
ONSET_WINDOWS = 2
PLAIN_JUMP_M = 2000.0  # an episode with a jump this long is a position alert, whatever else it holds


@dataclass(frozen=True)
class Finding:
    """What is odd in one abnormal window."""

    mmsi: int
    label: int
    score: float
    started_at: datetime
    ended_at: datetime
    key_at: datetime
    longitude: float
    latitude: float
    reason: str  # may hold `DURATION`, which only the whole episode knows
    faster: bool = False  # than before, which is odd even in a port
    magnitude: float = 0.0  # the longest impossible jump, in metres
    rule_zone: None = None

    @property
    def kind(self) -> str:
        return Kind.POSITION.word if self.magnitude >= PLAIN_JUMP_M else Kind(self.label).word


def join_episodes(findings: Iterable[Finding]) -> Iterator[Alert]:
    return map(_alert, chains(findings, EPISODES.gap))


EPISODES = Episodes(
    gap=timedelta(minutes=JOIN_GAP_MIN), runs_on=timedelta(hours=2), join=join_episodes, worse_if_clearer=True
)


def _alert(episode: list[Finding]) -> Alert:
    kind = max(Kind, key=lambda kind: sum(f.score for f in episode if f.label == kind))
    of_kind = [f for f in episode if f.label == kind]
    # The windows at the onset are the ones that saw what the vessel did before.
    clearest = max(of_kind[:ONSET_WINDOWS], key=lambda f: f.score)
    if (longest := max(episode, key=lambda f: f.magnitude)).magnitude >= PLAIN_JUMP_M:
        jumped = f"Its position jumped {longest.magnitude / 1000:,.1f} km between two reports"
        kind = Kind.POSITION
        clearest = longest if longest.label == Kind.POSITION else replace(longest, reason=jumped)
    lasted, reached = timedelta(), of_kind[0].started_at
    for f in of_kind:
        lasted += max(f.ended_at - max(f.started_at, reached), timedelta())
        reached = max(reached, f.ended_at)
    return Alert(
        mmsi=clearest.mmsi,
        kind=kind.word,
        started_at=episode[0].started_at,
        ended_at=max(f.ended_at for f in episode),
        key_at=clearest.key_at,
        score=max(f.score for f in episode),
        longitude=clearest.longitude,
        latitude=clearest.latitude,
        reason=clearest.reason.replace(DURATION, f"{lasted // timedelta(minutes=1)} min"),
        magnitude=longest.magnitude,
    )
