"""Two measures of a trained network: its classes window by window, and the episodes that it alerts on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import build_tracks
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.anomaly.batches import ANOMALY_SHARE
from wakewatch.models.anomaly.ensemble import Ensemble
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.manoeuvres import Family
from wakewatch.models.anomaly.material import planted_examples
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.planting import Planted
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.columns import Flags, Floats

TEST_ANOMALY_SHARE = 0.1  # as in the paper


@dataclass(frozen=True)
class ClassScores:
    accuracy: float
    macro_f1: float
    cross_entropy: float
    confusion: Floats  # [true kind, kind given], as shares of all windows


def score_classes(networks: Ensemble, examples: Examples) -> ClassScores:
    """With the windows weighted so that a tenth are anomalies, and the network's odds moved to match."""
    abnormal = examples.kind != Kind.NORMAL
    weight = (
        np.where(abnormal, TEST_ANOMALY_SHARE, 1 - TEST_ANOMALY_SHARE) / np.bincount(abnormal)[abnormal * 1]
    )
    logits = networks.run(examples).logits
    logits[:, Kind.NORMAL] += np.log((1 / TEST_ANOMALY_SHARE - 1) / (1 / ANOMALY_SHARE - 1))
    kind, given = examples.kind, logits.argmax(axis=1)
    return ClassScores(
        float(accuracy_score(kind, given, sample_weight=weight)),
        float(f1_score(kind, given, average="macro", sample_weight=weight)),
        float(-np.average(log_softmax(logits, axis=1)[np.arange(len(kind)), kind], weights=weight)),
        confusion_matrix(kind, given, labels=list(Kind), sample_weight=weight, normalize="all"),
    )


def episodes_found(
    model: AnomalyModel, planted: Planted, family: Family, declarations: Declarations
) -> tuple[Flags, Flags]:
    """For each case, whether a window that holds part of it is abnormal: by the odds, and by the surprise."""
    tracks = build_tracks(planted.reports)
    windows = cut_windows(tracks, WINDOWING, tracks.under_way)
    examples = planted_examples(planted, tracks, windows, family, declarations, model.lanes)
    signals = read_signals(model.networks.run(examples), examples)
    cases, inside = np.arange(len(planted.onset_minute)), windows.count(planted.plain_steps(tracks)) > 0
    return (
        np.isin(cases, windows.mmsi[inside & (model.odds_tail.rarity(signals.odds) > 0)]),
        np.isin(cases, windows.mmsi[inside & (model.surprise_tail.rarity(signals.surprise) > 0)]),
    )
