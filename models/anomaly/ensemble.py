"""Runs trained networks of the same layers, which answer with their mean."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from wakewatch.models.anomaly import numpy_ops
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.network import Layers, Outputs, Weights, forward
from wakewatch.models.columns import THREADS, Floats, Ints, scramble, vessel_time_key

# Rounding depends on a window's row in the matrices. So all runs are of one size, and each window has its
# own seat in them: its outputs are then the same to the last bit, whatever is scored with it.
SEATS = 256


@dataclass(frozen=True)
class Ensemble:
    layers: Layers
    weights: Sequence[Weights]

    def run(self, examples: Examples) -> Outputs:
        """The outputs for every window, as arrays."""
        windows = examples.windows
        seat = (scramble(vessel_time_key(windows.mmsi, windows.minute)) * SEATS).astype(np.intp)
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
