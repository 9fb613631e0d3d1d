"""Trains an anomaly model on a history: builds the examples, searches, trains, and sets the thresholds."""

from dataclasses import dataclass

import numpy as np

from wakewatch.models.anomaly.architecture import Architecture
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.models.anomaly.calibration import fit_tail, peaks
from wakewatch.models.anomaly.dataset import Dataset, build_dataset
from wakewatch.models.anomaly.inference import TrainedNetwork
from wakewatch.models.anomaly.jobs import Workers
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.search import ArchitectureSearch
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.anomaly.validation import score_classes
from wakewatch.models.detector import TrainingJob
from wakewatch.models.genetic import Chromosome

SURPRISE_SHARE = 0.02  # of the alert budget


@dataclass(frozen=True)
class AnomalyMetrics:
    """Measured on the held-out vessels, which set the thresholds and are left out of training."""

    labels: str
    layers: str
    chromosome: Chromosome
    candidates: int
    best_fitness_by_generation: list[float]
    cut_short: bool
    held_out_vessels: int
    held_out_hours: float
    alerts_per_1000_hours: float
    accuracy: float
    macro_f1: float

    def __str__(self) -> str:
        return (
            f"{self.layers}, the best of {self.candidates} candidates. On {self.held_out_vessels:,} held-out "
            f"vessels: {self.alerts_per_1000_hours:.1f} alerts per 1,000 hours under way, and a macro-F1 of "
            f"{self.macro_f1:.2f} (labels: {self.labels})."
            + " The time budget cut the training short."
            * self.cut_short
        )


def calibrate(network: TrainedNetwork, dataset: Dataset, per_1000_hours: float) -> tuple[AnomalyModel, float]:
    """The model, and its alerts per 1,000 hours under way on the real traffic that set its thresholds."""
    real, hours = dataset.held_out[dataset.held_out.real], dataset.held_out_hours
    signals = read_signals(network.predict(real), real)
    odds = fit_tail(signals.odds, real.windows, hours, per_1000_hours * (1 - SURPRISE_SHARE))
    surprise = fit_tail(signals.surprise, real.windows, hours, per_1000_hours * SURPRISE_SHARE)
    model = AnomalyModel(network, dataset.lanes, odds.of_log_odds(float(signals.odds.max())), surprise)
    return model, float(1000 * (peaks(model.rarity(signals), real.windows) > 0).sum() / hours)


def train(job: TrainingJob[AnomalySettings]) -> tuple[AnomalyModel, AnomalyMetrics]:
    settings, rng = job.settings, np.random.default_rng(job.seed)
    budget = TrainingBudget(settings.training_minutes)
    job.on_progress("Lanes and examples", 0)
    dataset = build_dataset(job.history, settings, rng)
    job.on_progress("Lanes and examples", 1)
    budget.begin_training()

    workers = Workers(job.cluster, settings, job.seed) if job.cluster else None
    search = ArchitectureSearch(
        dataset.train_set, dataset.validation_set, budget, rng, job.on_progress, workers
    )
    candidates = search.evolve(settings.population, settings.generations, job.earlier_winners)
    genes, weights = search.pick_winner(candidates)
    network = search.train_winner(Architecture.of(genes), weights)

    model, alert_rate = calibrate(network, dataset, settings.alerts_per_1000_hours)
    classes = score_classes(network, dataset.held_out)
    return model, AnomalyMetrics(
        labels=settings.labels,
        layers=str(Architecture.of(genes)),
        chromosome=genes,
        candidates=len(candidates.fitness),
        best_fitness_by_generation=candidates.best_by_generation,
        cut_short=budget.cut_short,
        held_out_vessels=len(np.unique(dataset.held_out.windows.mmsi[dataset.held_out.real])),
        held_out_hours=dataset.held_out_hours,
        alerts_per_1000_hours=alert_rate,
        accuracy=classes.accuracy,
        macro_f1=classes.macro_f1,
    )
