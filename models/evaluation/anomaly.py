"""The paper's comparison of networks, and a test on families of departure that were left out of training."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.ensemble import Ensemble
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.anomaly.learner import Learner
from wakewatch.models.anomaly.manoeuvres import FAMILIES, Family
from wakewatch.models.anomaly.material import Material, gather
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.network import Layers, fresh_weights
from wakewatch.models.anomaly.planting import draw_sites, plant
from wakewatch.models.anomaly.search import (
    FINAL_WORK,
    GENOME,
    PAPER_WINNER,
    Workshop,
    cross_entropy,
    layers_of,
)
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.training import calibrated
from wakewatch.models.anomaly.trials import ClassScores, episodes_found, score_classes
from wakewatch.models.genetic import Search, search_at_random
from wakewatch.models.progress import OnProgress

PLAIN = Layers((64, 64), (64,), attention=False)
CONTESTANT_WORK = FINAL_WORK / 5  # so that all the networks together take about twice a training
CURVE_POINTS = 12
LEFT_OUT_GROUPS, CASES_A_FAMILY = 4, 400


@dataclass(frozen=True)
class Contestant:
    name: str
    layers: Layers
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
    """Every network may do the same work, and our winner also all that `train` gives it."""
    rng = np.random.default_rng(seed)
    material = gather(history, settings, rng)
    effort = Effort(settings.training_minutes, by_the_clock=False)
    workshop = Workshop(material.training, material.validation, effort, rng, on_progress)
    shared = workshop.share_weights()
    genetic = workshop.search(shared, settings.population, settings.generations, ())
    random = search_at_random(GENOME, partial(workshop.fitness, shared), len(genetic.fitness), rng)
    genes, heir = workshop.halve(shared, genetic)
    ours, lucky = layers_of(genes), layers_of(workshop.halve(shared, random)[0])
    began = time.monotonic()
    scores = score_classes(workshop.finish(ours, heir), material.held_out)
    batches, seconds = workshop.count(ours, FINAL_WORK), time.monotonic() - began
    in_service = Contestant("Ours, trained in full", ours, batches, seconds, scores, [])

    entries = {
        "Plain GRU": PLAIN,
        "With attention": replace(PLAIN, attention=True),
        "The paper's winner": layers_of(PAPER_WINNER),
        "Random search's winner": lucky,
        "Our winner": ours,
    }
    contestants = [_contestant(workshop, material, name, layers) for name, layers in entries.items()]
    families = []
    if settings.labels == "planted":
        families = _leave_families_out(history, material, workshop, ours, settings)
    test_vessels = len(np.unique(material.held_out.windows.mmsi))
    return AnomalyComparison([*contestants, in_service], genetic, random, families, test_vessels)


def _contestant(workshop: Workshop, material: Material, name: str, layers: Layers) -> Contestant:
    """From fresh weights, so that the searched networks have no head start."""
    learner, curve = Learner(fresh_weights(layers.shapes(), workshop.rng)), list[float]()

    def watch(stage: str, done: float) -> None:
        if done * CURVE_POINTS >= len(curve) + 1:
            curve.append(cross_entropy(learner.weights, layers, workshop.validation))
        workshop.on_progress(stage, done)

    batches, began = workshop.count(layers, CONTESTANT_WORK), time.monotonic()
    replace(workshop, on_progress=watch).teach(learner, lambda: layers, batches, 1, name)
    seconds, network = time.monotonic() - began, Ensemble(layers, [learner.weights])
    return Contestant(name, layers, batches, seconds, score_classes(network, material.held_out), curve)


def _leave_families_out(
    history: History,
    material: Material,
    workshop: Workshop,
    layers: Layers,
    settings: AnomalySettings,
) -> list[FamilyResult]:
    budget, rng = settings.alerts_per_1000_hours, workshop.rng
    abnormal = [family for family in FAMILIES if family.kind != Kind.NORMAL and not family.formless]

    def trained_without(families: list[Family]) -> AnomalyModel:
        rest = material.training[~np.isin(material.training.family, [*map(FAMILIES.index, families)])]
        name = "Without " + ", ".join(family.name for family in families) if families else "With all families"
        fresh = fresh_weights(layers.shapes(), rng)
        networks = replace(workshop, training=rest).finish(layers, fresh, CONTESTANT_WORK, f"{name}:")
        return calibrated(networks, material, budget)[0]

    whole, results = trained_without([]), []
    for group in range(LEFT_OUT_GROUPS):
        left_out = abnormal[group::LEFT_OUT_GROUPS]
        unaware = trained_without(left_out)
        for family in left_out:
            rows = draw_sites(material.held_out_sites, family, CASES_A_FAMILY, rng)
            if len(rows):
                planted = plant(history.reports, history.tracks, rows, family, rng)
                known = np.logical_or(*episodes_found(whole, planted, family, history.declarations))
                odds, surprise = episodes_found(unaware, planted, family, history.declarations)
                shares = (float(found.mean()) for found in (known, odds | surprise, odds, surprise))
                results.append(FamilyResult(family, *shares))
    return sorted(results, key=lambda result: FAMILIES.index(result.family))
