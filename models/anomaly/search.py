"""Chooses the network's layers and trains it.

Candidates are cheap because they share weights. One set of the widest weights is trained through random
networks, each using its own corner. A candidate's fitness is then a single pass over validation windows.
The fittest few go on to train alone from what they inherit, and are halved until one is left.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax

from wakewatch.errors import TooLittleTimeError
from wakewatch.models.anomaly.batches import BATCH_WINDOWS, Stream
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.ensemble import Ensemble
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.learner import Learner
from wakewatch.models.anomaly.lessons import Lesson, Schedule, Spread, Taught, give_here, teach
from wakewatch.models.anomaly.network import Layers, Weights, fresh_weights, inherit
from wakewatch.models.genetic import Chromosome, Genome, Search, evolve
from wakewatch.models.progress import OnProgress

MOST_LAYERS, NARROWEST, WIDEST = 4, 32, 128
PAPER_WINNER: Chromosome = (4, 2, 64, 72, 112, 56, 78, 47, 0, 0)
SMALLEST: Chromosome = (1, 1, NARROWEST, 0, 0, 0, NARROWEST, 0, 0, 0)

# Fitness lost for each million multiplications that a window costs to score.
COST_CHARGE = 0.04
# And for each layer. A deep stack looks better after brief training, and grows overconfident with more.
LAYER_CHARGE = 0.015
FINALISTS = 4
# Shares of the budget: the work that each stage is given, and the time by which it must be over.
SHARED_WORK, HALVING_WORK, FINAL_WORK = 0.04, 0.03, 0.225
SHARED_BY, SEARCH_BY, HALVING_BY, FINAL_BY = 0.30, 0.40, 0.50, 0.97
LEAST_DONE = 0.2  # a network with less of its training is not worth storing
# More training only memorises the examples: so many epochs in a small sea, and in a large one so many batches
# for the square root of their number.
MOST_EPOCHS, MOST_BATCHES_A_ROOT = 6, 9


def _blank_unused(genes: Chromosome) -> Chromosome:
    used = [True, True, *(i < count for count in genes[:2] for i in range(MOST_LAYERS))]
    return tuple(gene * in_use for gene, in_use in zip(genes, used, strict=True))


# The counts of GRU and dense layers, then four widths for each.
GENOME = Genome(
    low=(1, 1, *[NARROWEST] * 2 * MOST_LAYERS),
    high=(MOST_LAYERS, MOST_LAYERS, *[WIDEST] * 2 * MOST_LAYERS),
    structural=2,
    blank_unused=_blank_unused,
)


def layers_of(genes: Chromosome) -> Layers:
    return Layers(genes[2:][: genes[0]], genes[2 + MOST_LAYERS :][: genes[1]])


def cross_entropy(weights: Weights, layers: Layers, examples: Examples) -> float:
    log_p = log_softmax(Ensemble(layers, [inherit(weights, layers)]).run(examples).logits, axis=1)
    return float(-log_p[np.arange(len(examples)), examples.kind].mean())


@dataclass
class Workshop:
    """The examples, the budget and the random stream that all stages draw on."""

    training: Examples
    validation: Examples
    effort: Effort
    rng: np.random.Generator
    on_progress: OnProgress
    spread: Spread | None = None

    def fitness(self, weights: Weights, genes: Chromosome) -> float:
        """The geometric mean of the probability given to the right class, less the charge for cost."""
        layers = layers_of(genes)
        charge = COST_CHARGE * layers.products / 1e6 + LAYER_CHARGE * len(layers.gru + layers.dense)
        return float(np.exp(-cross_entropy(weights, layers, self.validation) - charge))

    def teach(self, learner: Learner, pick: Callable[[], Layers], count: int, by: float, stage: str) -> None:
        stream = Stream(self.training, self.rng)
        teach(learner, pick, stream, Schedule(stage, count, self.effort, by), self.on_progress)

    def _give(
        self, pupils: Sequence[tuple[Layers, Weights, bool]], work: float, by: float, stage: str
    ) -> list[Taught]:
        """Each pupil gets this share of the work, from a rough stream or not."""
        lessons = [
            Lesson(
                layers,
                weights,
                Schedule(f"{stage} {layers}" + " (rough)" * rough, self.count(layers, work), self.effort, by),
                int(self.rng.integers(2**31)),
                rough,
            )
            for layers, weights, rough in pupils
        ]
        self.on_progress(lessons[0].schedule.stage, 0)
        taught = self.spread(lessons, self.training) if self.spread else None
        taught = taught or give_here(lessons, self.training, self.on_progress)
        self.on_progress(lessons[0].schedule.stage, 1)
        self.effort.cut_short |= any(each.share < 1 for each in taught)
        return taught

    def count(self, layers: Layers, share: float) -> int:
        windows = len(self.training)
        enough = (
            min(MOST_EPOCHS * windows / BATCH_WINDOWS, MOST_BATCHES_A_ROOT * windows**0.5)
            * share
            / FINAL_WORK
        )
        return min(self.effort.batches(layers, share), int(enough) + 1)

    def share_weights(self) -> Weights:
        shapes: dict[str, tuple[int, ...]] = {}
        for gru, dense in np.ndindex(MOST_LAYERS, MOST_LAYERS):
            shapes |= Layers((WIDEST,) * (gru + 1), (WIDEST,) * (dense + 1)).shapes()
        shared = Learner(fresh_weights(shapes, self.rng))
        count = self.count(Layers((80, 80, 48), (80, 80)), SHARED_WORK)  # a network of the average cost
        self.teach(shared, lambda: layers_of(GENOME.draw(self.rng)), count, SHARED_BY, "Shared weights")
        return shared.weights

    def search(
        self, shared: Weights, population: int, generations: int, seeds: Sequence[Chromosome]
    ) -> Search:
        def go_on(generation: int) -> bool:
            self.on_progress("Genetic search", generation / generations)
            return generation < generations and self.effort.has_time(SEARCH_BY)

        measure = partial(self.fitness, shared)
        return evolve(GENOME, measure, population, generations, self.rng, [*seeds, SMALLEST], go_on)

    def halve(self, shared: Weights, search: Search) -> tuple[Chromosome, Weights]:
        """Successive halving, in which each finalist gets the same share of the budget."""
        # A population ends as near copies of its best, so the finalists are the best of each depth.
        by_depth: dict[Chromosome, Chromosome] = {}
        for genes in search.fittest(len(search.fitness)):
            by_depth.setdefault(genes[:2], genes)
        field = {genes: inherit(shared, layers_of(genes)) for genes in [*by_depth.values()][:FINALISTS]}
        while len(field) > 1:
            pupils = [(layers_of(genes), weights, False) for genes, weights in field.items()]
            taught = self._give(
                pupils, HALVING_WORK / np.log2(FINALISTS) / len(field), HALVING_BY, "Finalist"
            )
            field = {genes: each.weights for genes, each in zip(field, taught, strict=True)}
            ranked = sorted(field, key=lambda genes: -self.fitness(field[genes], genes))
            field = {genes: field[genes] for genes in ranked[: len(field) // 2]}
        return field.popitem()

    def finish(
        self, layers: Layers, weights: Weights, work: float = FINAL_WORK, stage: str = "Winner"
    ) -> Ensemble:
        """Trains two copies, one on a rough stream. They err differently, so their mean errs less."""
        pupils = [(layers, weights, rough) for rough in (False, True)]
        copies = self._give(pupils, work, FINAL_BY, stage)
        if (done := min(copy.share for copy in copies)) < LEAST_DONE:
            raise TooLittleTimeError(
                f"there was time for only {done:.0%} of the training. Raise `anomaly.training_minutes`"
            )
        return Ensemble(layers, [copy.weights for copy in copies])
