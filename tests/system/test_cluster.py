"""A real Dask scheduler with two worker processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from outcomes import assert_as_if_scored_at_once, waiting_backend

from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError
from wakewatch.flows.score import score
from wakewatch.models.anomaly.architecture import Architecture
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.models.anomaly.dataset import build_dataset
from wakewatch.models.anomaly.fitting import FitJob
from wakewatch.models.anomaly.jobs import Workers, run_in_threads
from wakewatch.models.anomaly.network import build_network
from wakewatch.models.anomaly.search import FINAL
from wakewatch.models.progress import silent
from wakewatch.periods import ALL_TIME
from wakewatch.training.candidate import DaskCluster
from wakewatch.training.sampling import Sample, pull_sample


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture(scope="module")
def workers():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local


def test_training_on_workers_gives_the_weights_of_training_here(workers, bureau, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_DASK_SCHEDULER", workers.scheduler_address)
    monkeypatch.setenv("WAKEWATCH_ANOMALY__TRAINING_MINUTES", "0.1")
    settings, sample, layers = Settings(), Sample([ALL_TIME], 1), Architecture((32,), (32,))
    weights, budget = build_network(layers).get_weights(), TrainingBudget(1, has_deadlines=False)
    jobs = [FitJob(layers, weights, FINAL, 9, budget, seed, noisy) for seed, noisy in ((1, False), (2, True))]
    rng = np.random.default_rng(settings.seed)
    dataset = build_dataset(pull_sample(settings, sample), settings.anomaly, rng)
    remote = Workers(DaskCluster(settings, sample), settings.anomaly, settings.seed)

    there = remote.run(jobs, dataset.train_set)

    assert remote.run(jobs, dataset.held_out) is None
    for theirs, ours in zip(there, run_in_threads(jobs, dataset.train_set, silent), strict=True):
        assert not np.array_equal(ours.weights[0], weights[0])
        np.testing.assert_equal(theirs.weights, ours.weights)


def test_verdicts_equal_the_local_ones_though_a_worker_is_killed(workers, bureau, engine, monkeypatch):
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setenv("WAKEWATCH_DASK_SCHEDULER", workers.scheduler_address)
        with engine.begin() as obstacle:
            obstacle.exec_driver_sql("LOCK wakewatch.imitation_history IN SHARE MODE")
            run = pool.submit(score)
            waiting_backend(engine, waiting=2)
            psutil.Process(workers.workers[0].pid).kill()
        assert run.result().windows["anomaly"] > 0

    assert_as_if_scored_at_once(engine)


def test_a_scheduler_that_is_not_there_is_named(bureau, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_DASK_SCHEDULER", "nonsense://")

    with pytest.raises(UnreachableError, match="unset dask_scheduler"):
        score()
