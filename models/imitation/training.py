"""Trains and calibrates an imitation model on a history of reports.

The labels are the declared classes, of which some are false. The default preset therefore first finds the
likely impostors and leaves them out. A genetic search then tunes the hyperparameters for the final boosters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.columns import Floats, Ints
from wakewatch.models.genetic import Chromosome, evolve
from wakewatch.models.imitation.boosting import (
    DEFAULT_GENES,
    GENOME,
    Samples,
    balanced_weights,
    boost,
    weighted_loss,
)
from wakewatch.models.imitation.calibration import Calibration, calibrate
from wakewatch.models.imitation.dataset import LEAST_VESSELS, build_dataset
from wakewatch.models.imitation.forest import ANY, Forest, cross_fit, pair_of
from wakewatch.models.imitation.model import ImitationModel
from wakewatch.models.imitation.presets import MERCHANT, PRESETS, Preset
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN, evidence_by_vessel
from wakewatch.models.progress import OnProgress, silent

FOLDS, SCREENING_FOLDS, TUNING_FOLDS = 10, 5, 2
ROUNDS, QUICK_ROUNDS, PAPER_ROUNDS = 150, 75, 300
REVIEWED_REPEATS = 9  # weights go by the root of the count, so a reviewed vessel weighs as three
PAPER_STOPPING_SHARE = 0.1
# A vessel that looks more like fishing than this share of the fishing vessels is left out of training.
IMPOSTOR_QUANTILE = 0.2
LOOK_ALIKE_QUANTILE = 0.5  # the same, for the types whose honest look-alikes are worth learning from


@dataclass(frozen=True)
class ClassMetrics:
    vessels: int
    suspected: int
    estimated_impostor_share: float
    fishing_found: float  # of the declared fishing vessels, had they declared this class
    auc: float


@dataclass(frozen=True)
class ImitationMetrics:
    """Labels are the declared types. Under the default preset all figures are from held-out folds."""

    preset: str
    chromosome: Chromosome
    fishing_vessels: int
    left_out_of_training: int
    classes: dict[str, ClassMetrics]

    def __str__(self) -> str:
        found = ", ".join(f"{m.fishing_found:.0%} as {name}" for name, m in self.classes.items())
        which = "in its training data" if PRESETS[self.preset].as_published else "in held-out folds"
        return f"Of {self.fishing_vessels:,} fishing vessels {which}, it would find in disguise: {found}."


def train(
    history: History,
    settings: ImitationSettings,
    seed: int,
    earlier_winners: Sequence[Chromosome] = (),
    on_progress: OnProgress = silent,
) -> tuple[ImitationModel, ImitationMetrics]:
    preset, rng = PRESETS[settings.preset], np.random.default_rng(seed)
    on_progress("Lanes and features", 0)
    # The latest review of a vessel holds.
    reviewed = {each.mmsi: each.confirmed for each in reversed(history.reviews) if each.kind == "imitation"}
    confirmed = [mmsi for mmsi in reviewed if reviewed[mmsi]]
    dataset = build_dataset(_relabel_as_fishing(history, confirmed), preset)
    on_progress("Lanes and features", 1)
    scaler = StandardScaler().fit(dataset.samples.features) if preset.as_published else None
    scaling = np.array([scaler.mean_, scaler.scale_] if scaler else [[0], [1]], np.float32)
    samples = replace(dataset.samples, features=(dataset.samples.features - scaling[0]) / scaling[1])
    times = dataset.subsample(rng) * np.where(np.isin(samples.mmsi, list(reviewed)), REVIEWED_REPEATS, 1)
    train_set, classes = samples[np.repeat(np.arange(len(samples)), times)], dataset.classes

    if preset.as_published:
        impostors: Ints = np.zeros(0, np.int64)
        genes = _tune(train_set, classes, settings, rng, earlier_winners, on_progress)
        forest = _fit_as_published(samples, classes, genes, rng)
    else:
        impostors = np.setdiff1d(_likely_impostors(samples, train_set, classes, seed), list(reviewed))
        train_set = train_set[train_set.fishing | ~np.isin(train_set.mmsi, impostors)]
        genes = _tune(train_set, classes, settings, rng, earlier_winners, on_progress)
        forest = cross_fit(train_set, [ANY, *classes], genes, FOLDS, ROUNDS, seed, on_progress)

    calibrations, by_class = _calibrate_classes(forest, samples, classes, preset, settings.false_suspicion)
    fishing_vessels = len(np.unique(samples.mmsi[samples.fishing]))
    metrics = ImitationMetrics(preset.name, genes, fishing_vessels, len(impostors), by_class)
    return ImitationModel(preset, dataset.lanes, scaling, forest, calibrations), metrics


def _calibrate_classes(
    forest: Forest, samples: Samples, classes: list[ShipClass], preset: Preset, false_suspicion: float
) -> tuple[dict[int, Calibration], dict[str, ClassMetrics]]:
    declared = {each: _vessel_log_odds(forest, samples, each, each) for each in classes}
    fishing = {each: _vessel_log_odds(forest, samples, ShipClass.FISHING, each) for each in classes}
    calibrations: dict[int, Calibration] = {}
    for ship_class in classes:
        # The merchant classes are calibrated together, since each alone has too few vessels in its tail.
        group = [each for each in classes if each in MERCHANT] if ship_class in MERCHANT else [ship_class]
        own, known = (np.concatenate([side[each] for each in group]) for side in (declared, fishing))
        calibrations[ship_class] = calibrate(own, known, false_suspicion, _max_impostor_share(ship_class))
    if preset.as_published:  # the published method uses the boosters' log-odds as they are
        calibrations = {key: Calibration(1.0, 0.0, 0.0, c.impostor_share) for key, c in calibrations.items()}
    else:
        # Classes too rare for a booster of their own get the strictest threshold of any class.
        known = _vessel_log_odds(forest, samples, ShipClass.FISHING, ANY)
        against_all = {each: _vessel_log_odds(forest, samples, each, ANY) for each in classes}
        candidates = (
            calibrate(against_all[c], known, false_suspicion, _max_impostor_share(c)) for c in classes
        )
        calibrations[ANY] = max(candidates, key=lambda c: (c.threshold - c.intercept) / c.slope)
    return calibrations, {c.word: _measure(calibrations[c], declared[c], fishing[c]) for c in classes}


def _relabel_as_fishing(history: History, impostors: list[int]) -> History:
    """Confirmed impostors count as the fishing vessels that they are."""
    declared = history.declarations
    ship_class = np.where(np.isin(declared.mmsi, impostors), np.int8(ShipClass.FISHING), declared.ship_class)
    return replace(history, declarations=replace(declared, ship_class=ship_class)) if impostors else history


def _max_impostor_share(ship_class: ShipClass) -> float:
    """Among tugs, yachts and the rest, look-alikes are mostly honest, such as dredgers and pilots."""
    return 0.9 if ship_class in MERCHANT else 0.1


def _vessel_log_odds(forest: Forest, samples: Samples, of: ShipClass, declaring: int) -> Floats:
    """Of a class's vessels, as if they declared another. Short tracks count only if long ones are few."""
    own = samples[samples.ship_class == of]
    evidence = evidence_by_vessel(forest.log_odds(own, declaring), own.mmsi, own.evidence_min)
    enough = evidence.minutes >= LEAST_EVIDENCE_MIN
    return evidence.mean[enough] if enough.sum() >= LEAST_VESSELS else evidence.mean


def _likely_impostors(samples: Samples, train_set: Samples, classes: list[ShipClass], seed: int) -> Ints:
    forest = cross_fit(train_set, classes, DEFAULT_GENES, SCREENING_FOLDS, QUICK_ROUNDS, seed)
    found = []
    for ship_class in classes:
        own = samples[samples.ship_class == ship_class]
        evidence = evidence_by_vessel(forest.log_odds(own), own.mmsi, own.evidence_min)
        share = IMPOSTOR_QUANTILE if ship_class in MERCHANT else LOOK_ALIKE_QUANTILE
        limit = np.quantile(_vessel_log_odds(forest, samples, ShipClass.FISHING, ship_class), share)
        found.append(own.mmsi[evidence.first_row][evidence.mean > max(float(limit), 0)])
    return np.unique(np.concatenate(found))


def _tune(
    samples: Samples,
    classes: list[ShipClass],
    settings: ImitationSettings,
    rng: np.random.Generator,
    earlier_winners: Sequence[Chromosome],
    on_progress: OnProgress,
) -> Chromosome:
    """The hyperparameters with the lowest loss on held-out vessels."""
    seed = int(rng.integers(2**31))
    pairs = {each: samples[pair_of(samples, each)] for each in classes}

    def fitness(genes: Chromosome) -> float:
        forest = cross_fit(samples, classes, genes, TUNING_FOLDS, QUICK_ROUNDS, seed)
        losses = [
            weighted_loss(forest.log_odds(s, c), s.fishing, balanced_weights(s)) for c, s in pairs.items()
        ]
        return float(np.exp(-np.mean(losses)))

    def on_generation(generation: int) -> bool:
        on_progress("Genetic search", generation / settings.generations)
        return True

    seeds = [*earlier_winners, DEFAULT_GENES]
    search = evolve(GENOME, fitness, settings.population, settings.generations, rng, seeds, on_generation)
    return search.fittest(1)[0]


def balanced_pair(
    samples: Samples, ship_class: ShipClass, rng: np.random.Generator, most: int | None = None
) -> Ints:
    """The rows of as many fishing windows as windows of the class, in order."""
    sides = np.flatnonzero(samples.fishing), np.flatnonzero(samples.ship_class == ship_class)
    return np.sort(np.concatenate([rng.permutation(side)[: min(map(len, sides))][:most] for side in sides]))


def _fit_as_published(
    samples: Samples, classes: list[ShipClass], genes: Chromosome, rng: np.random.Generator
) -> Forest:
    boosters = {}
    for ship_class in classes:
        pair = samples[balanced_pair(samples, ship_class, rng)]
        stop_on = rng.random(len(pair)) < PAPER_STOPPING_SHARE
        boosters[0, int(ship_class)] = boost(pair, genes, PAPER_ROUNDS, int(rng.integers(2**31)), stop_on)
    return Forest(1, boosters)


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
