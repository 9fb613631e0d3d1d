"""Runs several networks' trainings side by side: in threads here, or on the workers of a cluster.

The examples are too large to send. A worker builds them again from the same reports and the same seed.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock
from zlib import crc32

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.anomaly.dataset import build_dataset
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.fitting import FitJob, FitResult, fit
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.detector import Cluster
from wakewatch.models.progress import OnProgress

# A worker keeps the examples of its latest training, under the checksum that they should have.
_worker_examples: dict[int, Examples] = {}
_worker_lock = Lock()


def run_in_threads(jobs: Sequence[FitJob], examples: Examples, on_progress: OnProgress) -> list[FitResult]:
    """An interrupt, or a job that fails, ends them all."""
    ended = False

    def report(stage: str, done: float) -> None:
        if ended:
            raise InterruptedError
        on_progress(stage, done)

    with ThreadPoolExecutor(len(jobs)) as threads:
        try:
            return list(threads.map(lambda job: fit(job, examples, report), jobs))
        finally:
            ended = True


@dataclass(frozen=True)
class Workers:
    """A cluster, and what its workers need to build the examples of one training."""

    cluster: Cluster
    settings: AnomalySettings
    seed: int

    def run(self, jobs: Sequence[FitJob], examples: Examples) -> list[FitResult] | None:
        """None if late reports or new reviews gave a worker other examples, maybe of held-out vessels."""
        sent = [(job, self.settings, self.seed, _checksum(examples)) for job in jobs]
        results = [result for result in self.cluster.map(_fit_on_worker, sent) if result]
        return results if len(results) == len(jobs) else None


def _fit_on_worker(
    read_history: Callable[[], History], sent: tuple[FitJob, AnomalySettings, int, int]
) -> FitResult | None:
    job, settings, seed, checksum = sent
    with _worker_lock:
        if checksum not in _worker_examples:
            _worker_examples.clear()
            dataset = build_dataset(read_history(), settings, np.random.default_rng(seed))
            _worker_examples[checksum] = dataset.train_set
        examples = _worker_examples[checksum]
    return fit(job, examples) if _checksum(examples) == checksum else None


def _checksum(examples: Examples) -> int:
    """It covers whole numbers only, since other processors round differently."""
    return crc32(np.array([examples.windows.mmsi, examples.windows.minute, examples.kind], np.int64).data)
