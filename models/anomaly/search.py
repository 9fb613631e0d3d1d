"""Chooses the network's layers by a genetic search, and trains the winner.

Training every candidate would take hours. So the search leaves a candidate's weights random, and fits only
its last layer (random-weight evaluation). The best few candidates are then really trained, and the worse half
is dropped until one is left (successive halving).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from wakewatch.errors import TooLittleTimeError
from wakewatch.models.anomaly.architecture import FIRST_CANDIDATES, GENOME, Architecture
from wakewatch.models.anomaly.batches import BATCH_WINDOWS, random_batch
from wakewatch.models.anomaly.budget import Stage, TrainingBudget
from wakewatch.models.anomaly.examples import Batch, Examples
from wakewatch.models.anomaly.fitting import FitJob, FitResult
from wakewatch.models.anomaly.inference import TrainedNetwork
from wakewatch.models.anomaly.jobs import Workers, run_in_threads
from wakewatch.models.anomaly.keras_setup import keras
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.anomaly.network import Weights, build_network, export
from wakewatch.models.genetic import Chromosome, Search, evolve
from wakewatch.models.progress import OnProgress

# Fitness is lowered by this share for each million multiplications that it takes to score a window.
COST_PENALTY = 0.04
# And by this for each layer. A deep stack looks better after brief training, but grows overconfident later.
LAYER_PENALTY = 0.015
FINALISTS = 4
SAMPLE_WINDOWS = 2048  # to fit a candidate's last layer on, and as many to measure its fitness on

SEARCH_DEADLINE = 0.12
HALVING = Stage("Finalist", work=0.03, deadline=0.35)
FINAL = Stage("Winner", work=0.225, deadline=0.95)
LEAST_SHARE_DONE = 0.2  # a network that got less of its training is not worth storing
# More training only memorises the examples. With few windows, the limit is so many passes over them. With
# many, it is so many batches times the square root of their number.
MOST_PASSES, MOST_BATCHES_PER_ROOT = 6, 9


@dataclass(frozen=True)
class ArchitectureSearch:
    """The stages of a training, in their order, with the examples and the budget that they share."""

    train_set: Examples
    validation_set: Examples
    budget: TrainingBudget
    rng: np.random.Generator
    on_progress: OnProgress
    workers: Workers | None = None

    def evolve(self, population: int, generations: int, seeds: Sequence[Chromosome] = ()) -> Search:
        def go_on(generation: int) -> bool:
            self.on_progress("Genetic search", generation / generations)
            return generation < generations and self.budget.has_time(SEARCH_DEADLINE)

        seeds = [*seeds, *FIRST_CANDIDATES]
        return evolve(GENOME, self.quick_fitness, population, generations, self.rng, seeds, go_on)

    def pick_winner(self, search: Search) -> tuple[Chromosome, Weights | None]:
        """Successive halving, in which the finalists of a round get equal shares of the work."""
        # A population ends as near copies of its best member, so the finalists are the best of each depth.
        by_depth: dict[Chromosome, Chromosome] = {}
        for genes in search.fittest(len(search.fitness)):
            by_depth.setdefault(genes[:2], genes)
        finalists: dict[Chromosome, Weights | None] = dict.fromkeys([*by_depth.values()][:FINALISTS])
        # On a machine that is already behind time, the winner needs all that is left.
        while len(finalists) > 1 and not self.budget.cut_short:
            stage = replace(HALVING, work=HALVING.work / np.log2(FINALISTS) / len(finalists))
            results = self._run([self.job(Architecture.of(g), w, stage) for g, w in finalists.items()])
            trained = {genes: result.weights for genes, result in zip(finalists, results, strict=True)}
            ranked = sorted(trained, key=lambda genes: -self._trained_fitness(genes, trained[genes]))
            finalists = {genes: trained[genes] for genes in ranked[: len(ranked) // 2]}
        return next(iter(finalists.items()))

    def train_winner(
        self, architecture: Architecture, weights: Weights | None, stage: Stage = FINAL
    ) -> TrainedNetwork:
        """Trains two copies, one on noisy batches. They make different errors, so their mean makes fewer."""
        copies = self._run([self.job(architecture, weights, stage, noisy) for noisy in (False, True)])
        if (done := min(copy.share_done for copy in copies)) < LEAST_SHARE_DONE:
            raise TooLittleTimeError(
                f"there was time for only {done:.0%} of the training. Raise `anomaly.training_minutes`"
            )
        return export([build_network(architecture, copy.weights) for copy in copies])

    def job(
        self, architecture: Architecture, weights: Weights | None, stage: Stage, noisy: bool = False
    ) -> FitJob:
        windows = len(self.train_set)
        useful = min(MOST_PASSES * windows / BATCH_WINDOWS, MOST_BATCHES_PER_ROOT * windows**0.5)
        batches = min(
            self.budget.batches(architecture, stage.work), int(useful * stage.work / FINAL.work) + 1
        )
        stage = replace(stage, name=f"{stage.name} {architecture}{' (noisy)' if noisy else ''}")
        return FitJob(
            architecture, weights, stage, batches, self.budget, int(self.rng.integers(2**31)), noisy
        )

    def quick_fitness(self, genes: Chromosome) -> float:
        """With random weights, and a logistic regression in the place of the last layer."""
        network = build_network(Architecture.of(genes))
        body, (train, validation) = (
            keras.Model(network.input, network.get_layer("classes").input),
            self._samples,
        )
        with threadpool_limits(1):  # on matrices this small, more threads only wait for each other
            classifier = LogisticRegression(solver="newton-cholesky").fit(body(train.inputs), train.kind)
        probabilities = np.zeros((len(validation), len(Kind)))  # a small sea may have no window of some kind
        probabilities[:, classifier.classes_] = classifier.predict_proba(body(validation.inputs))
        return _fitness(genes, keras.losses.SparseCategoricalCrossentropy()(validation.kind, probabilities))

    def cross_entropy(self, network: keras.Model) -> float:
        """On the validation vessels."""
        loss, (_, validation) = keras.losses.SparseCategoricalCrossentropy(from_logits=True), self._samples
        return float(loss(validation.kind, network(validation.inputs)["logits"]))

    def _trained_fitness(self, genes: Chromosome, weights: Weights) -> float:
        return _fitness(genes, self.cross_entropy(build_network(Architecture.of(genes), weights)))

    @cached_property
    def _samples(self) -> list[Batch]:
        return [
            random_batch(each, SAMPLE_WINDOWS, self.rng) for each in (self.train_set, self.validation_set)
        ]

    def _run(self, jobs: Sequence[FitJob]) -> list[FitResult]:
        self.on_progress(jobs[0].stage.name, 0)
        results = self.workers.run(jobs, self.train_set) if self.workers else None
        results = results or run_in_threads(jobs, self.train_set, self.on_progress)
        self.on_progress(jobs[0].stage.name, 1)
        self.budget.cut_short |= any(result.share_done < 1 for result in results)
        return results


def _fitness(genes: Chromosome, cross_entropy: float) -> float:
    """The geometric mean of the probability given to the right class, lowered by the penalties."""
    architecture = Architecture.of(genes)
    penalty = COST_PENALTY * architecture.multiplications / 1e6 + LAYER_PENALTY * architecture.layer_count
    return float(np.exp(-cross_entropy - penalty))
