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
from wakewatch.models.anomaly.effort import Effort
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.learner import BATCH_WINDOWS, Learner, batches, mixture
from wakewatch.models.anomaly.network import Layers, fresh_weights, inherit
from wakewatch.models.genetic import Chromosome, Genome, Search, evolve
from wakewatch.models.progress import OnProgress

MOST_LAYERS, NARROWEST, WIDEST = 4, 32, 128
PAPER_WINNER: Chromosome = (4, 2, 64, 72, 112, 56, 78, 47, 0, 0)
SMALLEST: Chromosome = (1, 1, NARROWEST, 0, 0, 0, NARROWEST, 0, 0, 0)

# Fitness lost for each million multiplications that a window costs to score.
COST_CHARGE = 0.01
FINALISTS = 4
LEARNING_RATE, WARM_UP = 0.004, 0.01
# Shares of the budget: the work that each stage is given, and the time by which it must be over.
SHARED_WORK, HALVING_WORK, FINAL_WORK = 0.05, 0.03, 0.20
SHARED_BY, SEARCH_BY, HALVING_BY, FINAL_BY = 0.30, 0.40, 0.50, 0.97
LEAST_DONE = 0.2  # a network with less of its training is not worth storing
MOST_EPOCHS = 6  # more only memorises a small sea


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


def cross_entropy(learner: Learner, layers: Layers, examples: Examples) -> float:
    log_p = log_softmax(learner.run(layers, examples).logits, axis=1)
    return float(-log_p[np.arange(len(examples)), examples.kind].mean())


@dataclass
class Workshop:
    """The examples, the budget and the random stream that all stages draw on."""

    training: Examples
    validation: Examples
    effort: Effort
    rng: np.random.Generator
    on_progress: OnProgress

    def __post_init__(self) -> None:
        self._batches = batches(self.training, mixture(self.training), self.rng)

    def fitness(self, learner: Learner, genes: Chromosome) -> float:
        """The geometric mean of the probability given to the right class, less the charge for cost."""
        layers = layers_of(genes)
        charge = COST_CHARGE * layers.products / 1e6
        return float(np.exp(-cross_entropy(learner, layers, self.validation) - charge))

    def teach(self, learner: Learner, pick: Callable[[], Layers], count: int, by: float, stage: str) -> float:
        """Returns the share of the batches that there was time for."""
        taught = 0
        for done in self.effort.pace(count, by):
            rate = LEARNING_RATE * min((done + 1 / count) / WARM_UP, 1 - done)
            learner.learn(pick(), self._batches, rate)
            taught += 1
            self.on_progress(stage, done)
        self.on_progress(stage, 1)
        return taught / count

    def count(self, layers: Layers, share: float) -> int:
        enough = MOST_EPOCHS * len(self.training) / BATCH_WINDOWS * share / FINAL_WORK
        return min(self.effort.batches(layers, share), int(enough) + 1)

    def share_weights(self) -> Learner:
        shapes: dict[str, tuple[int, ...]] = {}
        for gru, dense in np.ndindex(MOST_LAYERS, MOST_LAYERS):
            shapes |= Layers((WIDEST,) * (gru + 1), (WIDEST,) * (dense + 1)).shapes()
        shared = Learner(fresh_weights(shapes, self.rng))
        count = self.count(Layers((80, 80, 48), (80, 80)), SHARED_WORK)  # a network of the average cost
        self.teach(shared, lambda: layers_of(GENOME.draw(self.rng)), count, SHARED_BY, "Shared weights")
        return shared

    def search(
        self, shared: Learner, population: int, generations: int, seeds: Sequence[Chromosome]
    ) -> Search:
        def go_on(generation: int) -> bool:
            self.on_progress("Genetic search", generation / generations)
            return generation < generations and self.effort.has_time(SEARCH_BY)

        measure = partial(self.fitness, shared)
        return evolve(GENOME, measure, population, generations, self.rng, [*seeds, SMALLEST], go_on)

    def halve(self, shared: Learner, search: Search) -> tuple[Chromosome, Learner]:
        """Successive halving, in which each finalist gets the same share of the budget."""
        (weights,) = shared.weights
        # A population ends as near copies of its best, so the finalists are the best of each depth.
        by_depth: dict[Chromosome, Chromosome] = {}
        for genes in search.fittest(len(search.fitness)):
            by_depth.setdefault(genes[:2], genes)
        field = {
            genes: Learner(inherit(weights, layers_of(genes))) for genes in [*by_depth.values()][:FINALISTS]
        }
        while len(field) > 1:
            for genes, learner in field.items():
                layers = layers_of(genes)
                count = self.count(layers, HALVING_WORK / np.log2(FINALISTS) / len(field))
                self.teach(learner, partial(layers_of, genes), count, HALVING_BY, f"Finalist {layers}")
            ranked = sorted(field, key=lambda genes: -self.fitness(field[genes], genes))
            field = {genes: field[genes] for genes in ranked[: len(field) // 2]}
        return field.popitem()

    def finish(self, layers: Layers, learner: Learner) -> Learner:
        """Trains the winner twice over. Each copy memorises other real oddities, so their mean errs less."""
        twins = Learner(*learner.weights, *learner.weights)
        done = self.teach(twins, lambda: layers, self.count(layers, FINAL_WORK), FINAL_BY, f"Winner {layers}")
        if done < LEAST_DONE:
            raise TooLittleTimeError(
                f"there was time for only {done:.0%} of the training. Raise `anomaly.training_minutes`"
            )
        return twins
