"""Repeats the paper's comparison of networks, and tests on families of anomaly that training left out."""

import time
from dataclasses import dataclass, replace

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import build_tracks
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.anomaly.architecture import GENOME, PAPER_WINNER, Architecture
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.models.anomaly.dataset import Dataset, build_dataset, planted_examples
from wakewatch.models.anomaly.fitting import fit
from wakewatch.models.anomaly.keras_setup import keras
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.manoeuvres import FAMILIES, Family
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.network import build_network, export
from wakewatch.models.anomaly.planting import Planted, draw_sites, plant
from wakewatch.models.anomaly.search import FINAL, ArchitectureSearch
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.anomaly.training import calibrate
from wakewatch.models.anomaly.validation import ClassScores, score_classes
from wakewatch.models.columns import Flags
from wakewatch.models.genetic import Search, search_at_random
from wakewatch.models.progress import OnProgress

PLAIN = Architecture((64, 64), (64,), attention=False)
SHORT = replace(FINAL, work=FINAL.work / 5)  # so that all the networks together take about twice a training
CURVE_POINTS = 12
LEFT_OUT_GROUPS, CASES_PER_FAMILY = 4, 400


@dataclass(frozen=True)
class Contestant:
    name: str
    layers: Architecture
    batches: int
    seconds: float
    scores: ClassScores
    curve: list[float]  # validation cross-entropy as training goes on


@dataclass(frozen=True)
class FamilyResult:
    """Shares of planted episodes that raise an alert."""

    family: Family
    trained_on: float
    left_out: float
    left_out_by_odds: float
    left_out_by_surprise: float


@dataclass(frozen=True)
class AnomalyComparison:
    contestants: list[Contestant]
    genetic: Search
    random: Search
    families: list[FamilyResult]
    test_vessels: int


def compare(
    history: History, settings: AnomalySettings, seed: int, on_progress: OnProgress
) -> AnomalyComparison:
    """Every network gets the same amount of work. Our winner is also trained in full, as `train` does it."""
    rng, budget = np.random.default_rng(seed), TrainingBudget(settings.training_minutes, has_deadlines=False)
    dataset = build_dataset(history, settings, rng)
    search = ArchitectureSearch(dataset.train_set, dataset.validation_set, budget, rng, on_progress)
    genetic = search.evolve(settings.population, settings.generations)
    random = search_at_random(GENOME, search.quick_fitness, len(genetic.fitness), rng)
    genes, weights = search.pick_winner(genetic)
    ours, began = Architecture.of(genes), time.monotonic()
    scores = score_classes(search.train_winner(ours, weights), dataset.held_out)
    batches, seconds = search.job(ours, weights, FINAL).batches, time.monotonic() - began
    in_full = Contestant("Ours, trained in full", ours, batches, seconds, scores, [])

    entries = {
        "Plain GRU": PLAIN,
        "With attention": replace(PLAIN, attention=True),
        "The paper's winner": Architecture.of(PAPER_WINNER),
        "Random search's winner": Architecture.of(search.pick_winner(random)[0]),
        "Our winner": ours,
    }
    contestants = [_contestant(search, dataset, name, layers) for name, layers in entries.items()]
    families = (
        _leave_families_out(history, dataset, search, ours, settings) if settings.labels == "planted" else []
    )
    test_vessels = len(np.unique(dataset.held_out.windows.mmsi))
    return AnomalyComparison([*contestants, in_full], genetic, random, families, test_vessels)


def _contestant(search: ArchitectureSearch, dataset: Dataset, name: str, layers: Architecture) -> Contestant:
    """From random weights, so that the searched networks have no head start."""
    job, curve, began = search.job(layers, None, replace(SHORT, name=name)), list[float](), time.monotonic()

    def extend_curve(batch: int, logs: object) -> None:
        if int(watcher.model.optimizer.iterations) * CURVE_POINTS >= (len(curve) + 1) * job.batches:
            curve.append(search.cross_entropy(watcher.model))

    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=extend_curve)
    weights = fit(job, dataset.train_set, search.on_progress, [watcher]).weights
    seconds, network = time.monotonic() - began, export([build_network(layers, weights)])
    return Contestant(name, layers, job.batches, seconds, score_classes(network, dataset.held_out), curve)


def _leave_families_out(
    history: History,
    dataset: Dataset,
    search: ArchitectureSearch,
    ours: Architecture,
    settings: AnomalySettings,
) -> list[FamilyResult]:
    def trained_without(families: list[Family]) -> AnomalyModel:
        rest = dataset.train_set[~np.isin(dataset.train_set.family, [*map(FAMILIES.index, families)])]
        names = ", ".join(family.name for family in families)
        stage = replace(SHORT, name=f"Without {names}:" if names else "With all families:")
        network = replace(search, train_set=rest).train_winner(ours, None, stage)
        return calibrate(network, dataset, settings.alerts_per_1000_hours)[0]

    manoeuvres = [family for family in FAMILIES if family.kind != Kind.NORMAL and not family.random_curve]
    with_all, results = trained_without([]), []
    for group in range(LEFT_OUT_GROUPS):
        without = trained_without(left_out := manoeuvres[group::LEFT_OUT_GROUPS])
        for family in left_out:
            if len(rows := draw_sites(dataset.held_out_sites, family, CASES_PER_FAMILY, search.rng)):
                planted = plant(history.reports, history.tracks, rows, family, search.rng)
                known = np.logical_or(*episodes_found(with_all, planted, family, history.declarations))
                odds, surprise = episodes_found(without, planted, family, history.declarations)
                shares = (float(found.mean()) for found in (known, odds | surprise, odds, surprise))
                results.append(FamilyResult(family, *shares))
    return sorted(results, key=lambda result: FAMILIES.index(result.family))


def episodes_found(
    model: AnomalyModel, planted: Planted, family: Family, declarations: Declarations
) -> tuple[Flags, Flags]:
    """For each case, whether a window that holds part of it is abnormal: by the odds, and by the surprise."""
    tracks = build_tracks(planted.reports)
    windows = cut_windows(tracks, WINDOWING, tracks.under_way)
    examples = planted_examples(planted, tracks, windows, family, declarations, model.lanes)
    signals = read_signals(model.network.predict(examples), examples)
    cases, inside = np.arange(len(planted.onset_minute)), windows.count(planted.labelled_steps(tracks)) > 0
    return (
        np.isin(cases, windows.mmsi[inside & (model.odds_tail.rarity(signals.odds) > 0)]),
        np.isin(cases, windows.mmsi[inside & (model.surprise_tail.rarity(signals.surprise) > 0)]),
    )
