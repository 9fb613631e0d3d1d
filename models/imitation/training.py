"""From history to a calibrated imitation model."""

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
    GENOME,
    USUAL_GENES,
    Samples,
    balanced_weights,
    boost,
    weighted_loss,
)
from wakewatch.models.imitation.calibration import Calibration, calibrate
from wakewatch.models.imitation.forest import ANY, Forest, cross_fit, pair_of
from wakewatch.models.imitation.material import LEAST_VESSELS, Evidence, evidence_of, gather
from wakewatch.models.imitation.model import ImitationModel
from wakewatch.models.imitation.presets import MERCHANT, PRESETS
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.models.imitation.vessels import LEAST_EVIDENCE_MIN
from wakewatch.models.progress import OnProgress, silent

FOLDS, SCREENING_FOLDS, TUNING_FOLDS = 10, 5, 2
ROUNDS, QUICK_ROUNDS, PAPER_ROUNDS = 150, 75, 300
REVIEWED_REPEATS = 9  # weights go by the root of the count, so a reviewed vessel weighs as three
PAPER_STOPPING_SHARE = 0.1
# A vessel that looks more like fishing than this share of the fishing vessels do teaches nothing.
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
    """Labels are the declared types. Under the default preset no vessel is judged by trees that it taught."""

    preset: str
    chromosome: Chromosome
    fishing_vessels: int
    kept_from_teaching: int
    classes: dict[str, ClassMetrics]

    def __str__(self) -> str:
        found = ", ".join(f"{m.fishing_found:.0%} as {name}" for name, m in self.classes.items())
        seen = "that taught it" if PRESETS[self.preset].as_published else "judged unseen"
        return f"Of {self.fishing_vessels:,} fishing vessels {seen}, it would find in disguise: {found}."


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
    decided = {each.mmsi: each.confirmed for each in reversed(history.reviews) if each.kind == "imitation"}
    material = gather(_unmasked(history, [mmsi for mmsi in decided if decided[mmsi]]), preset)
    on_progress("Lanes and features", 1)
    scaler = StandardScaler().fit(material.samples.features) if preset.as_published else None
    scaling = np.array([scaler.mean_, scaler.scale_] if scaler else [[0], [1]], np.float32)
    samples = replace(material.samples, features=(material.samples.features - scaling[0]) / scaling[1])
    times = material.thinned(rng) * np.where(np.isin(samples.mmsi, list(decided)), REVIEWED_REPEATS, 1)
    teachers, disguises = samples[np.repeat(np.arange(len(samples)), times)], material.disguises

    if preset.as_published:
        impostors: Ints = np.zeros(0, np.int64)
        genes = _tune(teachers, disguises, settings, rng, earlier_winners, on_progress)
        forest = _grow_as_published(samples, disguises, genes, rng)
    else:
        impostors = np.setdiff1d(_likely_impostors(samples, teachers, disguises, seed), list(decided))
        teachers = teachers[teachers.fishing | ~np.isin(teachers.mmsi, impostors)]
        genes = _tune(teachers, disguises, settings, rng, earlier_winners, on_progress)
        forest = cross_fit(teachers, [ANY, *disguises], genes, FOLDS, ROUNDS, seed, on_progress)

    declared = {each: _judged(forest, samples, each, each) for each in disguises}
    fishing = {each: _judged(forest, samples, ShipClass.FISHING, each) for each in disguises}
    calibrations: dict[int, Calibration] = {}
    for disguise in disguises:
        # Impostors gather among the merchant types, and only together do those show the honest tail steadily.
        group = [each for each in disguises if each in MERCHANT] if disguise in MERCHANT else [disguise]
        sides = (np.concatenate([side[each] for each in group]) for side in (declared, fishing))
        calibrations[int(disguise)] = calibrate(
            next(sides), next(sides), settings.false_suspicion, _most_mix(disguise)
        )
        if preset.as_published:  # a vessel is what its model says it is
            calibrations[disguise] = replace(calibrations[disguise], slope=1.0, intercept=0.0, threshold=0.0)
    classes = {each.word: _measure(calibrations[each], declared[each], fishing[each]) for each in disguises}
    if not preset.as_published:
        # Types too rare for a model of their own are held to the threshold of the most fishing-like type.
        known = _judged(forest, samples, ShipClass.FISHING, ANY)
        pooled = (
            calibrate(_judged(forest, samples, c, ANY), known, settings.false_suspicion, _most_mix(c))
            for c in disguises
        )
        calibrations[ANY] = max(pooled, key=lambda c: (c.threshold - c.intercept) / c.slope)
    fishing_vessels = len(np.unique(samples.mmsi[samples.fishing]))
    metrics = ImitationMetrics(preset.name, genes, fishing_vessels, len(impostors), classes)
    return ImitationModel(preset, material.lanes, scaling, forest, calibrations), metrics


def _unmasked(history: History, impostors: list[int]) -> History:
    """Confirmed impostors count as the fishing vessels that they are."""
    declared = history.declarations
    ship_class = np.where(np.isin(declared.mmsi, impostors), np.int8(ShipClass.FISHING), declared.ship_class)
    return replace(history, declarations=replace(declared, ship_class=ship_class)) if impostors else history


def _most_mix(disguise: ShipClass) -> float:
    """Among tugs, yachts and the rest, look-alikes are mostly honest, such as dredgers and pilots."""
    return 0.9 if disguise in MERCHANT else 0.1


def _evidence(forest: Forest, samples: Samples, of: ShipClass, declaring: int) -> Evidence:
    chosen = samples[samples.ship_class == of]
    return evidence_of(chosen, forest.log_odds(chosen, declaring))


def _judged(forest: Forest, samples: Samples, of: ShipClass, declaring: int) -> Floats:
    """The evidence on the vessels that would get a verdict. Thin tracks count only as a last resort."""
    evidence = _evidence(forest, samples, of, declaring)
    enough = evidence.minutes >= LEAST_EVIDENCE_MIN
    return evidence.log_odds[enough] if enough.sum() >= LEAST_VESSELS else evidence.log_odds


def _likely_impostors(samples: Samples, teachers: Samples, disguises: list[ShipClass], seed: int) -> Ints:
    forest = cross_fit(teachers, disguises, USUAL_GENES, SCREENING_FOLDS, QUICK_ROUNDS, seed)
    found = []
    for disguise in disguises:
        declared = _evidence(forest, samples, disguise, disguise)
        share = IMPOSTOR_QUANTILE if disguise in MERCHANT else LOOK_ALIKE_QUANTILE
        limit = np.quantile(_judged(forest, samples, ShipClass.FISHING, disguise), share)
        found.append(declared.mmsi[declared.log_odds > max(float(limit), 0)])
    return np.unique(np.concatenate(found))


def _tune(
    samples: Samples,
    disguises: list[ShipClass],
    settings: ImitationSettings,
    rng: np.random.Generator,
    earlier_winners: Sequence[Chromosome],
    on_progress: OnProgress,
) -> Chromosome:
    seed = int(rng.integers(2**31))
    pairs = {each: samples[pair_of(samples, each)] for each in disguises}

    def fitness(genes: Chromosome) -> float:
        forest = cross_fit(samples, disguises, genes, TUNING_FOLDS, QUICK_ROUNDS, seed)
        losses = [
            weighted_loss(forest.log_odds(s, c), s.fishing, balanced_weights(s)) for c, s in pairs.items()
        ]
        return float(np.exp(-np.mean(losses)))

    def go_on(generation: int) -> bool:
        on_progress("Genetic search", generation / settings.generations)
        return True

    seeds = [*earlier_winners, USUAL_GENES]
    return evolve(GENOME, fitness, settings.population, settings.generations, rng, seeds, go_on).fittest(1)[0]


def balanced_pair(
    samples: Samples, disguise: ShipClass, rng: np.random.Generator, most: int | None = None
) -> Ints:
    """The rows of as many fishing windows as windows of the class, in order."""
    sides = np.flatnonzero(samples.fishing), np.flatnonzero(samples.ship_class == disguise)
    return np.sort(np.concatenate([rng.permutation(side)[: min(map(len, sides))][:most] for side in sides]))


def _grow_as_published(
    samples: Samples, disguises: list[ShipClass], genes: Chromosome, rng: np.random.Generator
) -> Forest:
    boosters = {}
    for disguise in disguises:
        pair = samples[balanced_pair(samples, disguise, rng)]
        stop_on = rng.random(len(pair)) < PAPER_STOPPING_SHARE
        boosters[0, int(disguise)] = boost(pair, genes, PAPER_ROUNDS, int(rng.integers(2**31)), stop_on)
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
