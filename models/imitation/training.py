"""From history to a calibrated imitation model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from wakewatch.errors import TooLittleDataError
from wakewatch.models.columns import Flags, Floats, Ints, run_starts
from wakewatch.models.genetic import Chromosome, evolve
from wakewatch.models.history import History
from wakewatch.models.imitation.boosting import (
    GENOME,
    USUAL_GENES,
    Samples,
    balanced_weights,
    boost,
    log_odds,
    weighted_loss,
)
from wakewatch.models.imitation.calibration import Calibration, calibrate
from wakewatch.models.imitation.forest import SHARED, Forest, fold_of
from wakewatch.models.imitation.model import ImitationModel, evidence_minutes
from wakewatch.models.imitation.presets import PRESETS, Preset
from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN, pool
from wakewatch.models.lanes import learn_lanes
from wakewatch.models.progress import OnProgress, silent
from wakewatch.models.ships import ShipClass
from wakewatch.settings import ImitationSettings

LEAST_VESSELS = 10  # fishing, and of any type that gets a model
FOLDS, TUNING_FOLDS = 8, 3
SHARED_ROUNDS, CLASS_ROUNDS, TUNING_ROUNDS, PAPER_ROUNDS = 200, 40, 80, 300
# Windows overlap and one vessel's are alike, so a few of each vessel teach nearly all that there is.
FISHING_WINDOWS, OTHER_WINDOWS, CLASS_WINDOWS = 40, 16, 6000
# A vessel that looks more like fishing than this share of the fishing vessels do teaches nothing.
IMPOSTOR_QUANTILE = 0.3


@dataclass(frozen=True)
class ClassMetrics:
    vessels: int
    suspected: int
    estimated_impostor_share: float
    fishing_found: float  # of the declared fishing vessels, had they declared this class
    auc: float


@dataclass(frozen=True)
class ImitationMetrics:
    """Labels are the declared types. Under the default preset no vessel is judged by trees that it taught."""

    preset: str
    chromosome: Chromosome
    fishing_vessels: int
    kept_from_teaching: int
    classes: dict[str, ClassMetrics]

    def __str__(self) -> str:
        found = ", ".join(f"{m.fishing_found:.0%} as {name}" for name, m in self.classes.items())
        return f"Of {self.fishing_vessels:,} declared fishing vessels, it would find in disguise: {found}."


def train(
    history: History,
    settings: ImitationSettings,
    seed: int,
    earlier_winners: Sequence[Chromosome] = (),
    on_progress: OnProgress = silent,
) -> tuple[ImitationModel, ImitationMetrics]:
    preset, rng = PRESETS[settings.preset], np.random.default_rng(seed)
    on_progress("Lanes and features", 0)
    tracks, windows = preset.windows(history)
    ship_class = history.declarations.at(windows.mmsi, windows.minute)
    windows, ship_class = windows[ship_class > 0], ship_class[ship_class > 0]
    disguises = _supported(preset, windows.mmsi, ship_class)
    lanes = learn_lanes(tracks[: 0 if preset.as_published else None], history.declarations)
    features = preset.describe(tracks, windows, lanes)
    scaler = np.array([np.zeros(features.shape[1]), np.ones(features.shape[1])], np.float32)
    if preset.as_published:
        fitted = StandardScaler().fit(features)
        scaler = np.array([fitted.mean_, fitted.scale_], np.float32)
    samples = Samples((features - scaler[0]) / scaler[1], windows.mmsi, ship_class)
    evidence_min = evidence_minutes(preset, tracks, windows)
    on_progress("Lanes and features", 1)

    teaching = _thinned(samples, rng)
    impostors: Ints = np.zeros(0, np.int64)
    if not preset.as_published:
        impostors = _likely_impostors(samples, teaching, evidence_min, seed)
        teaching &= samples.fishing | ~np.isin(samples.mmsi, impostors)
    genes = _tune(samples[teaching], settings, rng, earlier_winners, on_progress)
    if preset.as_published:
        forest = _grow_as_published(samples, disguises, genes, rng)
    else:
        forest = _grow(samples[teaching], disguises, genes, seed, on_progress)

    calibrations, classes = {}, {}
    for disguise in disguises:
        declared, fishing = (
            _evidence(forest, samples, evidence_min, samples.ship_class == each, disguise)
            for each in (disguise, ShipClass.FISHING)
        )
        calibration = calibrate(declared, fishing, settings.false_suspicion)
        if preset.as_published:  # a vessel is what its model says it is
            calibration = Calibration(1.0, 0.0, 0.0, calibration.impostor_share)
        calibrations[int(disguise)] = calibration
        classes[disguise.word] = _measure(calibration, declared, fishing)
    if not preset.as_published:
        # Types too rare for a model of their own are held to the threshold of the most fishing-like type.
        fishing = _evidence(forest, samples, evidence_min, samples.fishing, SHARED)
        pooled = [
            calibrate(
                _evidence(forest, samples, evidence_min, samples.ship_class == each, SHARED),
                fishing,
                settings.false_suspicion,
            )
            for each in disguises
        ]
        calibrations[SHARED] = max(pooled, key=lambda c: (c.threshold - c.intercept) / c.slope)
    fishing_vessels = len(np.unique(samples.mmsi[samples.fishing]))
    metrics = ImitationMetrics(preset.name, genes, fishing_vessels, len(impostors), classes)
    return ImitationModel(preset, lanes, scaler, forest, calibrations), metrics


def _supported(preset: Preset, mmsi: Ints, ship_class: Ints) -> list[ShipClass]:
    vessels = {each: len(np.unique(mmsi[ship_class == each])) for each in ShipClass}
    disguises = [each for each in preset.disguises if vessels[each] >= LEAST_VESSELS]
    if vessels[ShipClass.FISHING] < LEAST_VESSELS or not disguises:
        found = ", ".join(f"{vessels[each]} {each.word}" for each in (ShipClass.FISHING, *preset.disguises))
        raise TooLittleDataError(
            f"it needs the tracks of {LEAST_VESSELS} declared fishing vessels and of {LEAST_VESSELS} vessels "
            f"of one other declared type, and the period has {found}"
        )
    return disguises


def _thinned(samples: Samples, rng: np.random.Generator) -> Flags:
    """So that no vessel and no class outweighs the others by its numbers."""
    _, vessel, count = np.unique(samples.mmsi, return_inverse=True, return_counts=True)
    chance = np.minimum(np.where(samples.fishing, FISHING_WINDOWS, OTHER_WINDOWS) / count[vessel], 1)
    expected = np.bincount(samples.ship_class, chance)[samples.ship_class]
    return rng.random(len(samples)) < chance * np.minimum(CLASS_WINDOWS / expected, 1)


def _cross_fit(samples: Samples, genes: Chromosome, folds: int, rounds: int, seed: int) -> Forest:
    fold = fold_of(samples.mmsi, folds)
    return Forest(folds, {(k, SHARED): boost(samples[fold != k], genes, rounds, seed) for k in range(folds)})


def _likely_impostors(samples: Samples, teaching: Flags, evidence_min: Floats, seed: int) -> Ints:
    forest = _cross_fit(samples[teaching], USUAL_GENES, FOLDS // 2, TUNING_ROUNDS, seed)
    evidence = pool(forest.log_odds(samples), samples.mmsi, evidence_min)
    vessels = samples.mmsi[run_starts(samples.mmsi)]
    fishing = pool(samples.fishing, samples.mmsi, evidence_min) > 0.5
    limit = np.quantile(evidence[fishing], IMPOSTOR_QUANTILE) if fishing.any() else np.inf
    return vessels[~fishing & (evidence > max(limit, 0))]


def _tune(
    samples: Samples,
    settings: ImitationSettings,
    rng: np.random.Generator,
    earlier_winners: Sequence[Chromosome],
    on_progress: OnProgress,
) -> Chromosome:
    samples, seed = samples[rng.random(len(samples)) < 0.5], int(rng.integers(2**31))

    def fitness(genes: Chromosome) -> float:
        forest = _cross_fit(samples, genes, TUNING_FOLDS, TUNING_ROUNDS, seed)
        return float(
            np.exp(-weighted_loss(forest.log_odds(samples), samples.fishing, balanced_weights(samples)))
        )

    def go_on(generation: int) -> bool:
        on_progress("Genetic search", generation / settings.generations)
        return True

    seeds = [*earlier_winners, USUAL_GENES]
    return evolve(GENOME, fitness, settings.population, settings.generations, rng, seeds, go_on).fittest(1)[0]


def _grow(
    samples: Samples, disguises: list[ShipClass], genes: Chromosome, seed: int, on_progress: OnProgress
) -> Forest:
    boosters, folds = {}, fold_of(samples.mmsi, FOLDS)
    for fold in range(FOLDS):
        teachers = samples[folds != fold]
        boosters[fold, SHARED] = boost(teachers, genes, SHARED_ROUNDS, seed)
        base = log_odds(boosters[fold, SHARED], teachers.features)
        for disguise in disguises:
            rows = teachers.fishing | (teachers.ship_class == disguise)
            boosters[fold, int(disguise)] = boost(teachers[rows], genes, CLASS_ROUNDS, seed, base[rows])
        on_progress("Trees", (fold + 1) / FOLDS)
    return Forest(FOLDS, boosters)


def balanced_pair(samples: Samples, disguise: ShipClass, rng: np.random.Generator) -> Ints:
    """The rows of as many fishing windows as windows of the class, in order."""
    sides = np.flatnonzero(samples.fishing), np.flatnonzero(samples.ship_class == disguise)
    return np.sort(np.concatenate([rng.permutation(side)[: min(map(len, sides))] for side in sides]))


def _grow_as_published(
    samples: Samples, disguises: list[ShipClass], genes: Chromosome, rng: np.random.Generator
) -> Forest:
    boosters = {}
    for disguise in disguises:
        pair = samples[balanced_pair(samples, disguise, rng)]
        tenth = rng.random(len(pair)) < 0.1
        boosters[0, int(disguise)] = boost(pair, genes, PAPER_ROUNDS, int(rng.integers(2**31)), stop_on=tenth)
    return Forest(1, boosters)


def _evidence(forest: Forest, samples: Samples, evidence_min: Floats, rows: Flags, declaring: int) -> Floats:
    """The evidence on each of these vessels, had it declared that class. Thin tracks are a last resort."""
    chosen, minutes = samples[rows], evidence_min[rows]
    scores = forest.log_odds(replace(chosen, ship_class=np.full(len(chosen), declaring)))
    evidence = pool(scores, chosen.mmsi, minutes)
    enough = np.add.reduceat(minutes, np.flatnonzero(run_starts(chosen.mmsi))) >= LEAST_EVIDENCE_MIN
    return evidence[enough] if enough.sum() >= LEAST_VESSELS else evidence


def _measure(calibration: Calibration, declared: Floats, fishing: Floats) -> ClassMetrics:
    evidence = np.concatenate([declared, fishing])
    is_fishing = np.arange(len(evidence)) >= len(declared)
    over = calibration.log_odds(evidence) > calibration.threshold
    return ClassMetrics(
        vessels=len(declared),
        suspected=int(over[~is_fishing].sum()),
        estimated_impostor_share=calibration.impostor_share,
        fishing_found=float(over[is_fishing].mean()),
        auc=float(roc_auc_score(is_fishing, evidence)),
    )
