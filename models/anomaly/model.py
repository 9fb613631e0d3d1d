"""A trained anomaly model: it gives each window a verdict, and describes the abnormal ones."""

import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.alerts import time_of
from wakewatch.models.anomaly.calibration import Tail
from wakewatch.models.anomaly.episodes import Finding
from wakewatch.models.anomaly.examples import real_examples
from wakewatch.models.anomaly.inference import KERAS_FILE, ONNX_FILE, Outputs, TrainedNetwork
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.anomaly.reasons import explain, false_position
from wakewatch.models.anomaly.signals import Signals, follows, read_signals
from wakewatch.models.columns import Columns, Flags, Floats, Ints
from wakewatch.models.packing import Files, pack, unpack

BEFORE_STEPS = 15  # of the track before an anomaly, which its reason compares it with
FASTER_KN = 3.0
# Rarity is divided by this on its way to a probability, so that the clearest cases still differ in rank.
RARITY_PER_LOGIT = 2.0


@dataclass(frozen=True)
class Verdicts(Columns):
    """One row a window."""

    label: Ints
    probabilities: Floats  # [window, kind]. Normal is under one half exactly where the label is not normal


@dataclass(frozen=True)
class AnomalyModel:
    network: TrainedNetwork
    lanes: Lanes
    odds_tail: Tail
    surprise_tail: Tail

    def rarity(self, signals: Signals) -> Floats:
        """Positive where either signal is past its threshold."""
        return np.maximum(self.odds_tail.rarity(signals.odds), self.surprise_tail.rarity(signals.surprise))

    def score(self, history: History, windows: Windows, wanted: Flags) -> tuple[Verdicts, list[Finding]]:
        """The verdicts on the wanted windows, and what is odd in each abnormal one."""
        needed = wanted | np.roll(wanted & follows(windows), -1)
        windows, wanted = windows[needed], wanted[needed]
        examples = real_examples(history.tracks, windows, history.declarations, self.lanes)
        outputs = self.network.predict(examples)
        signals = read_signals(outputs, examples)
        rarity = self.rarity(signals)
        abnormal = expit(rarity / RARITY_PER_LOGIT)
        kinds = softmax(outputs.logits[signals.clearer, 1:], axis=1)
        label = np.where(rarity > 0, kinds.argmax(axis=1) + 1, Kind.NORMAL).astype(np.int16)
        findings = []
        for i in np.flatnonzero(label * wanted):
            recognised = self.odds_tail.rarity(signals.odds[i]) > 0
            window = signals.clearer[i] if recognised else i
            seen = Outputs(*(output[window, : windows.steps[window]] for output in outputs.arrays().values()))
            verdict = Kind(label[i]), float(abnormal[i]), bool(recognised)
            findings.append(self._finding(history.tracks, windows.row[window], seen, *verdict))
            if findings[-1].label != label[i]:
                label[i] = findings[-1].label
                kinds[i] = np.arange(1, len(Kind)) == label[i]
        probabilities = np.column_stack([1 - abnormal, abnormal[:, None] * kinds]).astype(np.float32)
        return Verdicts(label, probabilities)[wanted], findings

    def _finding(
        self, tracks: Tracks, row: int, seen: Outputs, kind: Kind, score: float, recognised: bool
    ) -> Finding:
        """`seen` are one window's outputs. It is `recognised` if its odds passed their threshold."""
        steps = len(seen.attention)
        if recognised:
            flagged = np.flatnonzero(seen.step_logits >= min(0, seen.step_logits.max() - 1))
        else:
            flagged = np.flatnonzero(seen.surprise >= seen.surprise.max() / 2)
        jumps = np.flatnonzero(tracks.jump_m[row : row + steps])
        first, last = min([flagged[0], *jumps]), max([flagged[-1], *jumps])
        odd = tracks[row + first : row + last + 1]
        earliest = np.searchsorted(tracks.key, tracks.key[row + first] - BEFORE_STEPS)
        usual = self.lanes.near(odd, odd.mmsi, np.zeros(len(odd), np.int8)).usual
        before = tracks[earliest : row + first + 1]
        if not recognised and false_position(odd, before):
            kind = Kind.POSITION
        key = seen.attention[first : last + 1].argmax()
        return Finding(
            mmsi=int(tracks.mmsi[row]),
            label=kind.value,
            score=score,
            started_at=time_of(odd.minute[0] - 1),  # a step describes the minute before it
            ended_at=time_of(odd.minute[-1]),
            key_at=time_of(odd.minute[key]),
            longitude=float(odd.lon[key]),
            latitude=float(odd.lat[key]),
            reason=explain(kind if recognised else None, odd, before, usual),
            faster=bool(kind == Kind.SPEED and np.median(odd.speed_kn) > before.speed_kn[0] + FASTER_KN),
            magnitude=float(odd.jump_m.max()),
        )

    def files(self) -> Files:
        tails = {"odds_tail": asdict(self.odds_tail), "surprise_tail": asdict(self.surprise_tail)}
        return {
            KERAS_FILE: self.network.keras_file,
            ONNX_FILE: self.network.onnx_file,
            "lanes.npz": pack(self.lanes.arrays()),
            "model.json": json.dumps(tails).encode(),
        }

    @classmethod
    def from_files(cls, files: Files) -> Self:
        tails, lanes = json.loads(files["model.json"]), Lanes(**unpack(files["lanes.npz"]))
        network = TrainedNetwork(files[KERAS_FILE], files[ONNX_FILE])
        return cls(network, lanes, Tail(**tails["odds_tail"]), Tail(**tails["surprise_tail"]))
