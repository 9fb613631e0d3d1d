"""From history to a calibrated anomaly model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.anomaly.calibration import fit_tail, peaks
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.ensemble import Ensemble
from wakewatch.models.anomaly.lessons import Spread
from wakewatch.models.anomaly.material import Material, gather
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.anomaly.search import Workshop, layers_of
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.signals import read_signals
from wakewatch.models.anomaly.trials import score_classes
from wakewatch.models.genetic import Chromosome
from wakewatch.models.progress import OnProgress, silent

SURPRISE_SHARE = 0.02  # of the alert budget


@dataclass(frozen=True)
class AnomalyMetrics:
    """Measured on the held-out vessels, which set the threshold but taught the network nothing."""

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


def calibrated(networks: Ensemble, material: Material, per_1000_hours: float) -> tuple[AnomalyModel, float]:
    """The model, and its alerts per 1,000 hours under way on the real traffic that set its thresholds."""
    ordinary, hours = material.ordinary, material.held_out_hours
    signals = read_signals(networks.run(ordinary), ordinary)
    model = AnomalyModel(
        networks.layers,
        networks.weights,
        material.lanes,
        fit_tail(signals.odds, ordinary.windows, hours, per_1000_hours * (1 - SURPRISE_SHARE)).of_log_odds(
            float(signals.odds.max())
        ),
        fit_tail(signals.surprise, ordinary.windows, hours, per_1000_hours * SURPRISE_SHARE),
    )
    return model, float(1000 * (peaks(model.rarity(signals), ordinary.windows) > 0).sum() / hours)


def train(
    history: History,
    settings: AnomalySettings,
    seed: int,
    earlier_winners: Sequence[Chromosome] = (),
    on_progress: OnProgress = silent,
    spread: Spread | None = None,
) -> tuple[AnomalyModel, AnomalyMetrics]:
    effort, rng = Effort(settings.training_minutes), np.random.default_rng(seed)
    on_progress("Lanes and examples", 0)
    material = gather(history, settings, rng)
    on_progress("Lanes and examples", 1)
    effort.begin_training()

    workshop = Workshop(material.training, material.validation, effort, rng, on_progress, spread)
    shared = workshop.share_weights()
    search = workshop.search(shared, settings.population, settings.generations, earlier_winners)
    genes, weights = workshop.halve(shared, search)
    layers = layers_of(genes)
    networks = workshop.finish(layers, weights)

    model, alert_rate = calibrated(networks, material, settings.alerts_per_1000_hours)
    classes = score_classes(networks, material.held_out)
    return model, AnomalyMetrics(
        labels=settings.labels,
        layers=str(layers),
        chromosome=genes,
        candidates=len(search.fitness),
        best_fitness_by_generation=search.best_by_generation,
        cut_short=effort.cut_short,
        held_out_vessels=len(np.unique(material.ordinary.windows.mmsi)),
        held_out_hours=material.held_out_hours,
        alerts_per_1000_hours=alert_rate,
        accuracy=classes.accuracy,
        macro_f1=classes.macro_f1,
    )
