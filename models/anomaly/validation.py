"""Measures how well a model classes real windows and planted ones, for its record and for promotion."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, log_loss

from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import learn_lanes
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.anomaly.batches import ANOMALY_SHARE
from wakewatch.models.anomaly.calibration import peaks
from wakewatch.models.anomaly.dataset import labelled_examples, ordinary_windows
from wakewatch.models.anomaly.examples import Examples, real_examples
from wakewatch.models.anomaly.inference import TrainedNetwork
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.manoeuvres import FAMILIES
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.planting import draw_sites, find_sites, plant
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.columns import Floats
from wakewatch.models.promotion import Metrics

TEST_ANOMALY_SHARE = 0.1  # as in the paper
CHANCE = 0.24  # the macro-F1 of always answering "normal", with that share of anomalies
CASES_PER_FAMILY, LEAST_SITES = 150, 20

as_metrics = partial(Metrics, "macro-F1", chance=CHANCE, tolerance=0.01)


@dataclass(frozen=True)
class ClassScores:
    accuracy: float
    macro_f1: float
    cross_entropy: float
    confusion: Floats  # [true kind, kind given], as shares of all windows


def score_classes(network: TrainedNetwork, examples: Examples) -> ClassScores:
    """With the windows weighted so that a tenth are anomalies, and the network's odds moved to match."""
    kind, abnormal = examples.kind, (examples.kind != Kind.NORMAL).astype(int)
    weight = np.where(abnormal, TEST_ANOMALY_SHARE, 1 - TEST_ANOMALY_SHARE) / np.bincount(abnormal)[abnormal]
    logits = network.predict(examples).logits.astype(float)
    logits[:, Kind.NORMAL] += np.log((1 / TEST_ANOMALY_SHARE - 1) / (1 / ANOMALY_SHARE - 1))
    given = logits.argmax(axis=1)
    return ClassScores(
        float(accuracy_score(kind, given, sample_weight=weight)),
        float(f1_score(kind, given, average="macro", sample_weight=weight)),
        float(log_loss(kind, softmax(logits, axis=1), labels=list(Kind), sample_weight=weight)),
        confusion_matrix(kind, given, labels=list(Kind), sample_weight=weight, normalize="all"),
    )


def validate(model: AnomalyModel, history: History, settings: AnomalySettings) -> Metrics:
    """The planted anomalies depend on the traffic alone, so all models get the same test."""
    tracks, declarations, rng = history.tracks, history.declarations, np.random.default_rng(0)
    sites = find_sites(tracks, learn_lanes(tracks, declarations)) if tracks.under_way.any() else None
    if sites is None or len(sites) < LEAST_SITES:
        return as_metrics(np.nan)
    windows = ordinary_windows(tracks, tracks.under_way)
    windows = windows[windows.minute % WINDOWING.stride_min == 0]
    real = real_examples(tracks, windows, declarations, model.lanes)
    alerts = (peaks(model.rarity(read_signals(model.network.predict(real), real)), real.windows) > 0).sum()
    parts = [real]
    for family in FAMILIES:
        if len(rows := draw_sites(sites, family, round(CASES_PER_FAMILY * family.weight), rng)):
            planted = plant(history.reports, tracks, rows, family, rng)
            parts.append(labelled_examples(planted, family, declarations, model.lanes))
    macro_f1 = score_classes(model.network, Examples.concatenate(parts)).macro_f1
    budgeted = settings.alerts_per_1000_hours * tracks.under_way.sum() / 60_000
    return as_metrics(macro_f1, alerts=int(alerts), budgeted=budgeted, cases=len(sites))


def probabilities(model: AnomalyModel, history: History) -> Floats:
    windows = cut_windows(history.tracks, WINDOWING, history.tracks.under_way)
    return model.score(history, windows, np.ones(len(windows), np.bool_))[0].probabilities
