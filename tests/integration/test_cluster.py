"""A real Dask scheduler with two worker processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from outcomes import assert_as_if_scored_at_once, waiting_backend

from wakewatch import cluster
from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError
from wakewatch.flows.score import score
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.lessons import Lesson, Schedule, give_here
from wakewatch.models.anomaly.material import gather
from wakewatch.models.anomaly.network import Layers, fresh_weights
from wakewatch.models.progress import silent
from wakewatch.periods import ALL_TIME
from wakewatch.training.sampling import Sample, pull_sample


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture(scope="module")
def workers():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield local


def test_lessons_on_workers_give_the_weights_of_lessons_here(workers, bureau, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_DASK_SCHEDULER", workers.scheduler_address)
    monkeypatch.setenv("WAKEWATCH_ANOMALY__TRAINING_MINUTES", "0.1")
    settings, sample, layers = Settings(), Sample([ALL_TIME], 1), Layers((32,), (32,))
    weights, plan = (
        fresh_weights(layers.shapes(), np.random.default_rng(0)),
        Schedule("", 9, Effort(1, False), 1),
    )
    lessons = [Lesson(layers, weights, plan, seed, rough) for seed, rough in ((1, False), (2, True))]
    material = gather(pull_sample(settings, sample), settings.anomaly, np.random.default_rng(settings.seed))

    there = cluster.give_lessons(settings, sample, lessons, material.training)

    assert cluster.give_lessons(settings, sample, lessons, material.held_out) is None
    for theirs, ours in zip(there, give_here(lessons, material.training, silent), strict=True):
        assert not np.array_equal(ours.weights["gru0.input"], weights["gru0.input"])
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
