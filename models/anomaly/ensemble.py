"""Runs trained networks of the same layers, which answer with their mean."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from wakewatch.models.anomaly import numpy_ops
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.network import Layers, Outputs, Weights, forward
from wakewatch.models.columns import THREADS, Floats, Ints, stable_hash, vessel_time_key

SEATS = 256  # windows a run


@dataclass(frozen=True)
class Ensemble:
    layers: Layers
    weights: Sequence[Weights]

    def run(self, examples: Examples, exactly: bool = False) -> Outputs:
        """The outputs for every window, as arrays.

        Rounding depends on a window's row in the matrices. Run `exactly`, each window has a seat of its own,
        and so the same outputs to the last bit whatever is run with it.
        """
        key = vessel_time_key(examples.windows.mmsi, examples.windows.minute)
        seat = (stable_hash(key) * SEATS).astype(np.intp) if exactly else np.arange(len(key)) % SEATS
        order = np.argsort(seat, kind="stable")
        turn = np.empty_like(order)
        turn[order] = np.arange(len(order)) - np.searchsorted(seat[order], seat[order])
        runs = np.zeros((turn.max(initial=0) + 1, SEATS), np.intp)
        runs[turn, seat] = np.arange(len(order))

        def run_one(chosen: Ints) -> list[Floats]:
            batch = examples.batch(chosen)
            answers = [
                forward(numpy_ops, each, self.layers, batch.features, batch.present) for each in self.weights
            ]
            return [np.mean(column, axis=0) for column in zip(*answers, strict=True)]

        with threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as threads:
            parts = list(threads.map(run_one, runs))
        return Outputs(*(np.stack(column)[turn, seat] for column in zip(*parts, strict=True)))
