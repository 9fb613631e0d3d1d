"""The plain way: what a competent user would write from the two papers, in pandas, Keras and XGBoost.

As a script it scores the reports in WAKEWATCH_HOME. Its models have learned nothing, which costs the same
to run. It leaves out the lanes, rules, alerts and late rows that wakewatch also handles.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from wakewatch.config.settings import Settings
from wakewatch.store.engine import database

PAPER_GRU, PAPER_DENSE = (64, 72, 112, 56), (78, 47)
REPORTS = """SELECT mmsi, ts, ST_X(geom) AS lon, ST_Y(geom) AS lat, sog, cog FROM ais.positions"""
MOTION = ["lon", "lat", "sog", "cog"]


def network(gru: tuple[int, ...], dense: tuple[int, ...]) -> Any:
    import keras

    states = inputs = keras.Input((20, len(MOTION)))
    for units in gru:
        states = keras.layers.GRU(units, return_sequences=True)(states)
    attention = keras.layers.Softmax(axis=1)(keras.layers.Dense(1)(keras.layers.Dense(16, "tanh")(states)))
    summary = keras.ops.sum(states * attention, axis=1)
    for units in dense:
        summary = keras.layers.Dense(units, "relu")(summary)
    model = keras.Model(inputs, keras.layers.Dense(4, "softmax")(summary))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def windows(track: pd.DataFrame, length: int, stride: int) -> tuple[Any, Any]:
    """Those that begin on a clock time, have no gap and hold a step under way, and their times."""
    if len(track) < length:
        return np.zeros((0, length, len(MOTION))), track.index[:0]
    first = -int(track.index[0].timestamp() // 60) % stride
    steps = sliding_window_view(track.to_numpy(), length, axis=0)[first::stride].transpose(0, 2, 1)
    kept = ~np.isnan(steps).any(axis=(1, 2)) & (steps[:, :, 2] > 2).any(axis=1)
    return steps[kept], track.index[first::stride][: len(kept)][kept]


def statistics(steps: Any) -> Any:
    """The 24 features of the paper on imitation."""
    from scipy import stats

    path = np.hypot(*np.diff(steps[:, :, :2], axis=1).T).sum(axis=0)
    columns = [
        np.hypot(*(steps[:, -1, :2] - steps[:, 0, :2]).T) / (path + 1e-9),
        *steps[:, :, :2].mean(axis=1).T,
        path,
    ]
    for series in (steps[:, :, 2], steps[:, :, 3], np.diff(steps[:, :, 2]), np.diff(steps[:, :, 3])):
        columns += [
            series.mean(1),
            (series**2).mean(1),
            series.var(1),
            stats.skew(series, 1),
            stats.kurtosis(series, 1),
        ]
    return np.column_stack(columns)


def score() -> None:
    import xgboost

    with database(Settings()) as engine:
        reports = pd.read_sql(REPORTS, engine)
        found: dict[int, list[tuple[Any, pd.DataFrame]]] = {20: [], 60: []}
        for mmsi, own in reports.groupby("mmsi"):
            if not (own.sog > 2).any():
                continue
            track = own.set_index("ts")[MOTION].sort_index().resample("1min").mean().interpolate(limit=9)
            for length, stride in ((20, 10), (60, 20)):
                steps, times = windows(track, length, stride)
                found[length].append((steps, pd.DataFrame({"mmsi": mmsi, "started_at": times})))
        (short, short_rows), (long, long_rows) = (
            (np.concatenate([steps for steps, _ in parts]), pd.concat([rows for _, rows in parts]))
            for parts in found.values()
        )
        short_rows[list("abcd")] = network(PAPER_GRU, PAPER_DENSE).predict(short, batch_size=1024, verbose=0)
        short_rows.to_sql("plain_anomalies", engine, if_exists="replace", index=False)
        rng = np.random.default_rng(0)
        trees = xgboost.XGBClassifier(n_estimators=100).fit(rng.random((200, 24)), rng.integers(2, size=200))
        long_rows["fishing"] = trees.predict_proba(statistics(long))[:, 1]
        long_rows.to_sql("plain_imitation", engine, if_exists="replace", index=False)


if __name__ == "__main__":
    score()
