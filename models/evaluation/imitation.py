"""Measures the imitation monitor on a history of reports, for `wakewatch evaluate imitation`.

It repeats the paper's comparisons of algorithms and of features by cross-validation. It then gives some
fishing vessels a false type, and counts how many of them each preset finds.
"""

import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from wakewatch.errors import TooLittleDataError
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.columns import stable_hash
from wakewatch.models.imitation.boosting import DEFAULT_GENES, Samples, boost
from wakewatch.models.imitation.dataset import build_dataset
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

BASELINES = {
    "Gradient boosting": GradientBoostingClassifier(max_depth=DEFAULT_GENES[0]),
    "Random forest": RandomForestClassifier(),
}
SPLITS = {"Shuffled": StratifiedKFold, "By vessel": StratifiedGroupKFold}


def compare(
    history: History, settings: ImitationSettings, seed: int, on_progress: OnProgress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One table with a row for each cross-validation, and one with a row for each preset."""
    experiments, trials, presets = list(_experiments(history, seed)), [], []
    for done, (algorithm, features, ship_class, pair) in enumerate(experiments):
        on_progress("Ten-fold trials", done / len(experiments))
        labels = {"Algorithm": algorithm, "Features": features, "Against": ship_class.word}
        trials += [labels | _cross_validate(algorithm, pair, split, seed) for split in SPLITS]
    on_progress("Ten-fold trials", 1)
    for name in PRESETS:
        with suppress(TooLittleDataError):
            presets.append(_monitor(history, settings.model_copy(update={"preset": name}), seed, on_progress))
    return pd.DataFrame(trials), pd.DataFrame(presets or {"Preset": []})


def _experiments(history: History, seed: int) -> Iterator[tuple[str, str, ShipClass, Samples]]:
    """Each one's algorithm, features, the class that it tells from fishing, and its windows."""
    rng, default = np.random.default_rng(seed), build_dataset(history, DEFAULT)
    with suppress(TooLittleDataError):  # the paper's cut may leave too few vessels
        published = build_dataset(history, PAPER)
        for ship_class in published.classes:
            rows = balanced_pair(published.samples, ship_class, rng, MOST_WINDOWS)
            pair, raw = published.samples[rows], raw_values(published.tracks, published.windows[rows])
            for algorithm in "XGBoost", *BASELINES:
                yield algorithm, "the paper's 24", ship_class, pair
            yield "XGBoost", "300 raw values", ship_class, replace(pair, features=raw)
    for ship_class in [each for each in default.classes if each in MERCHANT] or default.classes:
        pair = default.samples[balanced_pair(default.samples, ship_class, rng, MOST_WINDOWS)]
        yield "XGBoost", f"the default's {len(DEFAULT.topics)}", ship_class, pair


def _cross_validate(algorithm: str, pair: Samples, split: str, seed: int) -> dict[str, Any]:
    """Accuracy is taken over all folds together, since a fold of a few vessels may hold only one class."""
    folds = SPLITS[split](FOLDS, shuffle=True, random_state=seed)
    predicted, costs, baseline = np.zeros(len(pair), np.bool_), [], BASELINES.get(algorithm)
    for rows, test in folds.split(pair.features, pair.fishing, pair.mmsi if split == "By vessel" else None):
        if not len(test):
            continue
        began = time.perf_counter()
        if baseline is None:
            model: Any = boost(pair[rows], DEFAULT_GENES, TREES, seed)
        else:
            model = clone(baseline).set_params(n_estimators=TREES, random_state=seed)
            model.fit(pair.features[rows], pair.fishing[rows])
        trained = time.perf_counter()
        predict = model.inplace_predict if baseline is None else model.predict
        predicted[test] = predict(pair.features[test]) > 0.5
        prediction_us = (time.perf_counter() - trained) * 1e6 / len(test)
        stored = model.save_raw() if baseline is None else pickle.dumps(model)
        costs.append((trained - began, len(stored) / 1000, prediction_us))
    mean_costs = pd.DataFrame(costs, columns=["Training, s", "Size, kB", "Prediction, µs a window"]).mean()
    return {"Split": split, "Accuracy": balanced_accuracy_score(pair.fishing, predicted), **mean_costs}


def _monitor(
    history: History, settings: ImitationSettings, seed: int, on_progress: OnProgress
) -> dict[str, Any]:
    """Some fishing vessels declare a merchant type throughout, in training too."""
    true = history.declarations
    draw = stable_hash(true.mmsi, seed + 1) / DISGUISED_SHARE
    false_class = np.take(MERCHANT, (draw * len(MERCHANT)).astype(int), mode="clip")
    lying = (true.ship_class == ShipClass.FISHING) & (draw < 1)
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
    groups = {
        "Impostors found": impostor,
        "Merchant ships suspected": merchant,
        "Other types suspected": real > max(MERCHANT),
    }
    counts = {title: f"{suspected[rows].sum():,} of {rows.sum():,}" for title, rows in groups.items()}
    judged = (suspected | (verdict == Verdict.CONSISTENT))[impostor | merchant]
    return {"Preset": settings.preset, **counts, "Share judged": judged.mean()}
