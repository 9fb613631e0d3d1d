"""A lesson is one network's spell of training. It gives the same weights in any thread or on any machine."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from wakewatch.models.anomaly.batches import Stream
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.learner import Learner
from wakewatch.models.anomaly.network import Layers, Weights
from wakewatch.models.progress import OnProgress, silent

LEARNING_RATE, WARM_UP = 0.004, 0.01


@dataclass(frozen=True)
class Schedule:
    stage: str
    batches: int
    effort: Effort
    by: float  # the share of the budget at which the clock ends it


@dataclass(frozen=True)
class Lesson:
    layers: Layers
    weights: Weights
    schedule: Schedule
    seed: int
    rough: bool


@dataclass(frozen=True)
class Taught:
    weights: Weights
    share: float  # of the batches, for which there was time


# Gives lessons somewhere else, or None if the same examples cannot be had there.
Spread = Callable[[Sequence[Lesson], Examples], list[Taught] | None]


def teach(
    learner: Learner,
    pick: Callable[[], Layers],
    stream: Stream,
    plan: Schedule,
    on_progress: OnProgress,
) -> float:
    """Returns the share of the batches that there was time for."""
    taught = 0
    for done in plan.effort.pace(plan.batches, plan.by):
        rate = LEARNING_RATE * min((done + 1 / plan.batches) / WARM_UP, 1 - done)
        stream.feed(partial(learner.learn, pick(), rate))
        taught += 1
        on_progress(plan.stage, done)
    on_progress(plan.stage, 1)
    return taught / plan.batches


def give(lesson: Lesson, examples: Examples, on_progress: OnProgress = silent) -> Taught:
    learner, stream = (
        Learner(lesson.weights),
        Stream(examples, np.random.default_rng(lesson.seed), lesson.rough),
    )
    share = teach(learner, lambda: lesson.layers, stream, lesson.schedule, on_progress)
    return Taught(learner.weights, share)


def give_here(lessons: Sequence[Lesson], examples: Examples, on_progress: OnProgress) -> list[Taught]:
    """Side by side. An interrupt, or one that fails, ends them all."""
    ended = False

    def watch(stage: str, done: float) -> None:
        if ended:
            raise InterruptedError
        on_progress(stage, done)

    with ThreadPoolExecutor(len(lessons)) as threads:
        try:
            return list(threads.map(lambda lesson: give(lesson, examples, watch), lessons))
        finally:
            ended = True
