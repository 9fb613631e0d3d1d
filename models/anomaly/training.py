"""From history to a calibrated anomaly model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import f1_score

from wakewatch.errors import TooLittleDataError
from wakewatch.models.anomaly.calibration import Tail, fit_tail, peaks
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.examples import Examples, ordinary_windows, planted_examples, real_examples
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.learner import mixture
from wakewatch.models.anomaly.manoeuvres import FAMILIES, Family
from wakewatch.models.anomaly.model import AnomalyModel, signals
from wakewatch.models.anomaly.network import Outputs
from wakewatch.models.anomaly.planting import find_sites
from wakewatch.models.anomaly.search import Workshop, layers_of
from wakewatch.models.anomaly.thresholds import label_by_thresholds
from wakewatch.models.columns import Floats, Ints, scramble
from wakewatch.models.genetic import Chromosome
from wakewatch.models.history import History
from wakewatch.models.lanes import Lanes, learn_lanes
from wakewatch.models.progress import OnProgress, silent
from wakewatch.settings import AnomalySettings

LEAST_VESSELS, LEAST_HOURS = 10, 50
# Shares of the vessels. The rest teach the network.
VALIDATION_SHARE, CALIBRATION_SHARE = 0.08, 0.2
CASES_PER_MINUTE, MOST_CASES = 6000, 150_000
VALIDATION_WINDOWS = 3072
SURPRISE_SHARE = 0.1  # of the alert budget


@dataclass(frozen=True)
class AnomalyMetrics:
    """Measured on the calibration vessels, which the network did not learn from."""

    labels: str
    layers: str
    chromosome: Chromosome
    candidates: int
    best_fitness_by_generation: list[float]
    cut_short: bool
    held_out_vessels: int
    held_out_hours: float
    alerts_per_1000_hours: float
    abnormal_windows_found: float
    macro_f1: float

    def __str__(self) -> str:
        return (
            f"{self.layers}, the best of {self.candidates} candidates. On {self.held_out_vessels:,} held-out "
            f"vessels: {self.alerts_per_1000_hours:.1f} alerts per 1,000 hours under way, and "
            f"{self.abnormal_windows_found:.0%} of the abnormal windows found (labels: {self.labels})."
            + " The time budget cut the training short."
            * self.cut_short
        )


@dataclass(frozen=True)
class Material:
    """Examples split by vessel, and the lanes that describe them."""

    lanes: Lanes
    training: Examples
    validation: Examples
    held_out: Examples
    held_out_hours: float

    @property
    def ordinary(self) -> Examples:
        """The real held-out windows that scoring would cut."""
        return self.held_out[self.held_out.real & (self.held_out.windows.minute % WINDOWING.stride_min == 0)]


def gather(
    history: History,
    settings: AnomalySettings,
    rng: np.random.Generator,
    families: Mapping[str, Family] = FAMILIES,
) -> Material:
    tracks = history.tracks
    lanes = learn_lanes(tracks, history.declarations)
    sites = find_sites(tracks, lanes)
    on_passage, hours = np.unique(tracks.mmsi[sites.row]), tracks.under_way.sum() / 60
    if len(on_passage) < LEAST_VESSELS or hours < LEAST_HOURS:
        raise TooLittleDataError(
            f"it needs {LEAST_VESSELS} vessels on passage for half an hour or more and {LEAST_HOURS} "
            f"vessel-hours under way, and the period has {len(on_passage)} and {hours:.0f}"
        )
    windows = ordinary_windows(tracks)
    examples = real_examples(tracks, windows, history.declarations, lanes)
    if settings.labels == "thresholds":
        examples = label_by_thresholds(examples, tracks, windows, lanes)
    else:
        cases = int(min(CASES_PER_MINUTE * settings.training_minutes, MOST_CASES, 2 * len(sites)))
        examples = Examples.join([examples, planted_examples(history, lanes, sites, families, cases, rng)])

    # The cuts fall among the vessels on passage, so that even a small sea has some in every part.
    seed = int(rng.integers(2**31))
    cuts = np.quantile(scramble(on_passage, seed), [VALIDATION_SHARE, VALIDATION_SHARE + CALIBRATION_SHARE])

    def part(mmsi: Ints) -> Ints:
        return np.searchsorted(cuts, scramble(mmsi, seed))

    validation, held_out, training = (examples[part(examples.windows.mmsi) == k] for k in range(3))
    validation = validation[rng.choice(len(validation), VALIDATION_WINDOWS, p=mixture(validation))]
    return Material(
        lanes, training, validation, held_out, (part(tracks.mmsi[tracks.under_way]) == 1).sum() / 60
    )


def calibrate(outputs: Outputs, material: Material, per_1000_hours: float) -> tuple[Tail, Tail]:
    """The tails of both signals, from the network's outputs on `material.ordinary`."""

    def tail(signal: Floats, share: float) -> Tail:
        return fit_tail(signal, material.ordinary.windows, material.held_out_hours, per_1000_hours * share)

    odds, surprise = signals(outputs)
    return tail(odds, 1 - SURPRISE_SHARE), tail(surprise, SURPRISE_SHARE)


def train(
    history: History,
    settings: AnomalySettings,
    seed: int,
    earlier_winners: Sequence[Chromosome] = (),
    on_progress: OnProgress = silent,
) -> tuple[AnomalyModel, AnomalyMetrics]:
    effort, rng = Effort(settings.training_minutes), np.random.default_rng(seed)
    on_progress("Lanes and examples", 0)
    material = gather(history, settings, rng)
    on_progress("Lanes and examples", 1)

    workshop = Workshop(material.training, material.validation, effort, rng, on_progress)
    shared = workshop.share_weights()
    search = workshop.search(shared, settings.population, settings.generations, earlier_winners)
    genes, learner = workshop.halve(shared, search)
    layers, weights = layers_of(genes), workshop.finish(genes, learner)

    ordinary = material.ordinary
    outputs = learner.run(layers, ordinary)
    model = AnomalyModel(
        layers, weights, material.lanes, *calibrate(outputs, material, settings.alerts_per_1000_hours)
    )
    alerts = (peaks(-model.judge(outputs).probabilities[:, Kind.NORMAL], ordinary.windows) > -0.5).sum()
    test = material.held_out[material.held_out.windows.minute % WINDOWING.stride_min == 0]
    tested = learner.run(layers, test)
    found = (model.judge(tested).label[test.kind != Kind.NORMAL] != Kind.NORMAL).tolist()
    return model, AnomalyMetrics(
        labels=settings.labels,
        layers=str(layers),
        chromosome=genes,
        candidates=len(search.fitness),
        best_fitness_by_generation=search.best_by_generation,
        cut_short=effort.cut_short,
        held_out_vessels=len(np.unique(ordinary.windows.mmsi)),
        held_out_hours=float(material.held_out_hours),
        alerts_per_1000_hours=float(1000 * alerts / material.held_out_hours),
        abnormal_windows_found=sum(found) / max(len(found), 1),
        macro_f1=float(f1_score(test.kind, tested.logits.argmax(axis=1), average="macro")),
    )
