"""Marks anomaly models for promotion."""

from typing import Any

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import learn_lanes
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.anomaly.calibration import peaks
from wakewatch.models.anomaly.examples import Examples, real_examples
from wakewatch.models.anomaly.kinds import WINDOWING
from wakewatch.models.anomaly.manoeuvres import FAMILIES
from wakewatch.models.anomaly.material import labelled, ordinary_windows
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.planting import draw_sites, find_sites, plant
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.anomaly.trials import score_classes
from wakewatch.models.columns import Floats
from wakewatch.models.genetic import Genome
from wakewatch.models.promotion import Metrics

CHANCE = 0.24  # the macro-F1 of always answering "normal", with a tenth anomalies
TOLERANCE = 0.01
CASES, LEAST_SITES = 150, 20
ENOUGH_CASES = CASES  # with fewer sites than that, one family's anomalies have to share them


def first_mark(metrics: dict[str, Any]) -> Metrics:
    """From the metrics of its own training, as they are stored."""
    return Metrics("macro-F1", metrics.get("macro_f1", np.nan), CHANCE, TOLERANCE)


def genome() -> Genome:
    """Imported late, since the search needs TensorFlow."""
    from wakewatch.models.anomaly.search import GENOME

    return GENOME


def fair_on_seen_hours(current: AnomalyModel, settings: AnomalySettings) -> bool:
    """Never: a network does better on the traffic that it trained on."""
    return False


def mark(model: AnomalyModel, history: History, settings: AnomalySettings) -> Metrics:
    """On real windows and planted ones, which depend on the traffic alone, so all models get the same."""
    tracks, declarations, rng = history.tracks, history.declarations, np.random.default_rng(0)
    sites = find_sites(tracks, learn_lanes(tracks, declarations)) if tracks.under_way.any() else None
    if sites is None or len(sites) < LEAST_SITES:
        return Metrics("macro-F1", np.nan, CHANCE, TOLERANCE)
    windows = ordinary_windows(tracks, tracks.under_way)
    real = real_examples(
        tracks, windows[windows.minute % WINDOWING.stride_min == 0], declarations, model.lanes
    )
    rarity = model.rarity(read_signals(model.networks.run(real), real))
    parts = [real]
    for family in FAMILIES:
        if len(rows := draw_sites(sites, family, round(CASES * family.weight), rng)):
            planted = plant(history.reports, tracks, rows, family, rng)
            parts.append(labelled(planted, family, declarations, model.lanes))
    quality = score_classes(model.networks, Examples.absorb(parts)).macro_f1
    budgeted = settings.alerts_per_1000_hours * tracks.under_way.sum() / 60_000
    alerts = int((peaks(rarity, real.windows) > 0).sum())
    return Metrics("macro-F1", quality, CHANCE, TOLERANCE, alerts, budgeted, len(sites))


def outputs(model: AnomalyModel, history: History) -> Floats:
    windows = cut_windows(history.tracks, WINDOWING, history.tracks.under_way)
    return model.score(history, windows, np.ones(len(windows), np.bool_))[0].probabilities
