"""The paper's two experiments, and both presets against fishing vessels given a false type."""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from wakewatch.errors import TooLittleDataError
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.columns import Flags, Floats, Ints, stable_hash
from wakewatch.models.imitation.boosting import USUAL_GENES, Samples, boost
from wakewatch.models.imitation.material import gather
from wakewatch.models.imitation.paper import raw_values
from wakewatch.models.imitation.presets import DEFAULT, MERCHANT, PAPER, PRESETS
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.models.imitation.training import balanced_pair, train
from wakewatch.models.imitation.vessels import Verdict, judge_vessels
from wakewatch.models.progress import OnProgress

FOLDS, TREES = 10, 100
MOST_WINDOWS = 2000  # of each side of a pair: scikit-learn's gradient boosting is slow
DISGUISED_SHARE = 0.2
COUNTED_MIN = 60  # under way, for a vessel to count in the shares

# Fits a model. Gives the function that says which windows are fishing, and the model as it would be stored.
Fit = Callable[[Samples], tuple[Callable[[Floats], Flags], Callable[[], bytes | bytearray]]]


@dataclass(frozen=True)
class Trial:
    """Means over the folds."""

    algorithm: str
    features: str
    against: str
    split: str
    accuracy: float  # balanced
    training_s: float
    size_kb: float
    prediction_us: float  # a window


@dataclass(frozen=True)
class Monitoring:
    preset: str
    impostors: int
    found: int
    merchants: int
    merchants_suspected: int
    others: int
    others_suspected: int
    judged: float  # of the impostors and merchants


@dataclass(frozen=True)
class ImitationComparison:
    trials: list[Trial]
    monitoring: list[Monitoring]  # of the presets that the data supports


def compare(
    history: History, settings: ImitationSettings, seed: int, on_progress: OnProgress
) -> ImitationComparison:
    plans = list(_plans(history, seed))
    trials = []
    for done, (algorithm, fit, features, disguise, pair) in enumerate(plans):
        on_progress("Ten-fold trials", done / len(plans))
        for split, folds in (("shuffled", StratifiedKFold), ("by vessel", StratifiedGroupKFold)):
            groups = pair.mmsi if split == "by vessel" else None
            parts = folds(FOLDS, shuffle=True, random_state=seed).split(pair.features, pair.fishing, groups)
            trials.append(
                Trial(algorithm, features, disguise.word, split, *_cross_validate(fit, pair, parts))
            )
    on_progress("Ten-fold trials", 1)
    monitoring = []
    for name in PRESETS:
        with suppress(TooLittleDataError):
            monitoring.append(
                _monitor(history, settings.model_copy(update={"preset": name}), seed, on_progress)
            )
    return ImitationComparison(trials, monitoring)


def _plans(history: History, seed: int) -> Iterator[tuple[str, Fit, str, ShipClass, Samples]]:
    def xgboost(samples: Samples) -> tuple[Callable[[Floats], Flags], Callable[[], bytearray]]:
        booster = boost(samples, USUAL_GENES, TREES, seed)
        return lambda features: booster.inplace_predict(features) > 0.5, booster.save_raw

    def scikit(estimator: object) -> Fit:
        def fit(samples: Samples) -> tuple[Callable[[Floats], Flags], Callable[[], bytes]]:
            model = clone(estimator).fit(samples.features, samples.fishing)
            return model.predict, lambda: pickle.dumps(model)

        return fit

    boosting = GradientBoostingClassifier(n_estimators=TREES, max_depth=USUAL_GENES[0], random_state=seed)
    forest = RandomForestClassifier(TREES, random_state=seed)
    rng, default = np.random.default_rng(seed), gather(history, DEFAULT)
    with suppress(TooLittleDataError):  # the paper's cut may leave too few vessels
        published = gather(history, PAPER)
        for disguise in published.disguises:
            rows = balanced_pair(published.samples, disguise, rng, MOST_WINDOWS)
            pair = published.samples[rows]
            yield "XGBoost", xgboost, "the paper's 24", disguise, pair
            yield "Gradient boosting", scikit(boosting), "the paper's 24", disguise, pair
            yield "Random forest", scikit(forest), "the paper's 24", disguise, pair
            raw = raw_values(published.tracks, published.windows[rows])
            yield "XGBoost", xgboost, "300 raw values", disguise, replace(pair, features=raw)
    for disguise in [each for each in default.disguises if each in MERCHANT] or default.disguises:
        pair = default.samples[balanced_pair(default.samples, disguise, rng, MOST_WINDOWS)]
        yield "XGBoost", xgboost, f"the default's {len(DEFAULT.topics)}", disguise, pair


def _cross_validate(
    fit: Fit, pair: Samples, parts: Iterator[tuple[Ints, Ints]]
) -> tuple[float, float, float, float]:
    given, costs = np.zeros(len(pair), np.bool_), []
    for training, test in parts:
        if len(test):
            began = time.perf_counter()
            predict, stored = fit(pair[training])
            trained = time.perf_counter()
            given[test] = predict(pair.features[test])
            costs.append(
                (trained - began, (time.perf_counter() - trained) * 1e6 / len(test), len(stored()) / 1000)
            )
    training_s, prediction_us, size_kb = np.mean(costs, axis=0).tolist()
    return float(balanced_accuracy_score(pair.fishing, given)), training_s, size_kb, prediction_us


def _monitor(history: History, settings: ImitationSettings, seed: int, on_progress: OnProgress) -> Monitoring:
    """Some fishing vessels declare a merchant type throughout, in training too."""
    true = history.declarations
    luck = stable_hash(true.mmsi, seed + 1) / DISGUISED_SHARE
    false_class = np.take(MERCHANT, (luck * len(MERCHANT)).astype(int), mode="clip")
    lying = (true.ship_class == ShipClass.FISHING) & (luck < 1)
    declarations = replace(true, ship_class=np.where(lying, false_class, true.ship_class).astype(np.int8))
    history = replace(history, declarations=declarations)
    model, _ = train(
        history, settings, seed, (), lambda stage, done: on_progress(f"{settings.preset}: {stage}", done)
    )

    mmsi, minutes = np.unique(history.tracks.mmsi[history.tracks.under_way], return_counts=True)
    mmsi = mmsi[minutes >= COUNTED_MIN]
    now = np.full(len(mmsi), history.tracks.minute.max())
    declared, real = declarations.at(mmsi, now), true.at(mmsi, now)
    tracks, windows = model.preset.windows(history)
    scores = model.score(tracks, windows[np.isin(windows.mmsi, mmsi)], declarations)
    verdict = judge_vessels(mmsi, declared, np.zeros(len(mmsi), np.bool_), scores).verdict
    impostor, merchant, suspected = declared != real, np.isin(real, MERCHANT), verdict == Verdict.SUSPECTED
    groups = impostor, merchant, real > max(MERCHANT)
    a, b, c, d, e, f = (int(flags.sum()) for group in groups for flags in (group, group & suspected))
    judged = suspected | (verdict == Verdict.CONSISTENT)
    return Monitoring(settings.preset, a, b, c, d, e, f, float(judged[impostor | merchant].mean()))
