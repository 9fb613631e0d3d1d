"""A trained anomaly detector: it scores tracks, and is stored as files."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logsumexp, softmax

from wakewatch.models.alerts import time_of
from wakewatch.models.anomaly.calibration import Tail
from wakewatch.models.anomaly.episodes import Finding
from wakewatch.models.anomaly.examples import real_examples
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.anomaly.learner import Learner
from wakewatch.models.anomaly.network import Layers, Outputs, Weights
from wakewatch.models.anomaly.reasons import explain
from wakewatch.models.columns import Columns, Floats, Ints
from wakewatch.models.history import History
from wakewatch.models.lanes import Lanes
from wakewatch.models.packing import Files, pack, unpack
from wakewatch.models.tracks import Tracks
from wakewatch.models.windows import Windows

BEFORE_STEPS = 15
# Rarity is spread over the probabilities by this much, so that the clearest cases still differ in rank.
RARITY_PER_LOGIT = 2.0


@dataclass(frozen=True)
class Verdicts(Columns):
    """One row a window."""

    label: Ints
    probabilities: Floats  # [window, kind]. Normal is under one half exactly where the label is not normal


def signals(outputs: Outputs) -> tuple[Floats, Floats]:
    """Each window's log-odds of an anomaly, and its surprise."""
    odds = logsumexp(outputs.logits[:, 1:], axis=1) - outputs.logits[:, 0]
    return odds, outputs.surprise.mean(axis=1)


@dataclass(frozen=True)
class AnomalyModel:
    layers: Layers
    weights: Weights
    lanes: Lanes
    odds_tail: Tail
    surprise_tail: Tail

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.weights)

    def judge(self, outputs: Outputs) -> Verdicts:
        odds, surprise = signals(outputs)
        rarity = np.maximum(self.odds_tail.rarity(odds), self.surprise_tail.rarity(surprise))
        abnormal = expit(rarity / RARITY_PER_LOGIT)[:, None]
        kinds = softmax(outputs.logits[:, 1:], axis=1)
        label = np.where(rarity > 0, kinds.argmax(axis=1) + 1, Kind.NORMAL).astype(np.int16)
        return Verdicts(label, np.hstack([1 - abnormal, abnormal * kinds]).astype(np.float32))

    def score(self, history: History, windows: Windows) -> tuple[Verdicts, dict[int, Finding]]:
        """The verdict on each window, and what is odd in the abnormal ones, by their place in `windows`."""
        examples = real_examples(history.tracks, windows, history.declarations, self.lanes)
        outputs = self.learner.run(self.layers, examples)
        verdicts = self.judge(outputs)
        abnormal = np.flatnonzero(verdicts.label).tolist()
        return verdicts, {i: self._finding(history.tracks, windows, outputs, verdicts, i) for i in abnormal}

    def _finding(
        self, tracks: Tracks, windows: Windows, outputs: Outputs, verdicts: Verdicts, i: int
    ) -> Finding:
        row, steps, kind = windows.row[i], windows.steps[i], Kind(verdicts.label[i])
        oddness = outputs.odd_logits[i, :steps]
        flagged = np.flatnonzero(oddness >= min(0, oddness.max() - 1))
        jumps = np.flatnonzero(tracks.jump_m[row : row + steps])
        first, last = min([flagged[0], *jumps]), max([flagged[-1], *jumps])
        odd = tracks[row + first : row + last + 1]
        earliest = np.searchsorted(tracks.key, tracks.key[row + first] - BEFORE_STEPS)
        usual = self.lanes.near(odd, odd.mmsi, np.zeros(len(odd), np.int8)).usual
        key = outputs.attention[i, first : last + 1].argmax()
        return Finding(
            mmsi=int(windows.mmsi[i]),
            label=kind.value,
            score=float(1 - verdicts.probabilities[i, Kind.NORMAL]),
            started_at=time_of(odd.minute[0] - 1),  # a step tells of the minute that led to it
            ended_at=time_of(odd.minute[-1]),
            key_at=time_of(odd.minute[key]),
            longitude=float(odd.lon[key]),
            latitude=float(odd.lat[key]),
            reason=explain(kind, odd, tracks[earliest : row + first + 1], usual),
        )

    def files(self) -> Files:
        parts = {name: asdict(getattr(self, name)) for name in ("layers", "odds_tail", "surprise_tail")}
        return {
            "model.json": json.dumps(parts).encode(),
            "weights.npz": pack(self.weights),
            "lanes.npz": pack(self.lanes.arrays()),
        }

    @classmethod
    def from_files(cls, files: Files) -> Self:
        parts = json.loads(files["model.json"])
        return cls(
            Layers(tuple(parts["layers"]["gru"]), tuple(parts["layers"]["dense"])),
            unpack(files["weights.npz"]),
            Lanes(**unpack(files["lanes.npz"])),
            Tail(**parts["odds_tail"]),
            Tail(**parts["surprise_tail"]),
        )
