"""A genetic search, which chooses the GRU's layers and XGBoost's hyperparameters.

A chromosome is one candidate, written as whole numbers. Each generation keeps its best candidate, and fills
the rest by selection, crossover and mutation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wakewatch.models.columns import Floats

Chromosome = tuple[int, ...]

CROSSOVER_RATE = 0.5
MUTATION_RATE = 0.02
BEST_SHARE = 2.0  # after scaling, the fittest is this many times as likely to breed as the average


@dataclass(frozen=True)
class Genome:
    """Each gene is a whole number from `low` to `high`, or 0 where the chromosome does not use it."""

    low: Chromosome
    high: Chromosome
    structural: int = 0  # the leading genes, which neither cross nor mutate
    blank_unused: Callable[[Chromosome], Chromosome] = tuple

    def draw(self, rng: np.random.Generator) -> Chromosome:
        return self.blank_unused(tuple(rng.integers(self.low, self.high, endpoint=True).tolist()))


@dataclass(frozen=True)
class Search:
    fitness: dict[Chromosome, float]  # of every distinct chromosome, in the order tried
    best_by_generation: list[float]
    mean_by_generation: list[float]

    def fittest(self, count: int) -> list[Chromosome]:
        return sorted(self.fitness, key=lambda chromosome: -self.fitness[chromosome])[:count]


def evolve(
    genome: Genome,
    measure: Callable[[Chromosome], float],
    population: int,
    generations: int,
    rng: np.random.Generator,
    seeds: Sequence[Chromosome] = (),
    go_on: Callable[[int], bool] = lambda generation: True,
) -> Search:
    """Maximises `measure`, which must be positive and is called once for each distinct chromosome.

    `go_on` is called after each generation, and ends the search by returning False.
    """
    current = [*dict.fromkeys(seeds)][:population]
    current += [genome.draw(rng) for _ in range(population - len(current))]
    search = Search({}, [], [])
    for generation in range(1, generations + 1):
        for chromosome in current:
            if chromosome not in search.fitness:
                search.fitness[chromosome] = measure(chromosome)
        fitness = np.array([search.fitness[chromosome] for chromosome in current])
        search.best_by_generation.append(float(fitness.max()))
        search.mean_by_generation.append(float(fitness.mean()))
        if not go_on(generation):
            break
        current = [current[fitness.argmax()], *breed(genome, current, fitness, rng)[1:]]
    return search


def search_at_random(
    genome: Genome, measure: Callable[[Chromosome], float], candidates: int, rng: np.random.Generator
) -> Search:
    """The baseline for `evolve`. Each candidate counts as a generation."""
    drawn = [genome.draw(rng) for _ in range(candidates)]
    fitness = {chromosome: measure(chromosome) for chromosome in drawn}
    scores = [fitness[chromosome] for chromosome in drawn]
    return Search(fitness, np.maximum.accumulate(scores).tolist(), scores)


def selection_odds(fitness: Floats) -> Floats:
    """Linear scaling that keeps the mean and lifts the best to `BEST_SHARE` times it, as probabilities."""
    lead = fitness.max() - fitness.mean()
    if lead < 1e-12:
        return np.full(len(fitness), 1 / len(fitness))
    scaled = np.maximum(1 + (BEST_SHARE - 1) * (fitness - fitness.mean()) / lead, 0)
    return scaled / scaled.sum()


def breed(
    genome: Genome, parents: Sequence[Chromosome], fitness: Floats, rng: np.random.Generator
) -> list[Chromosome]:
    """Roulette selection, then crossover and mutation of the genes that are in use and not structural."""
    genes = np.array(parents)[rng.choice(len(parents), len(parents), p=selection_odds(fitness))]
    free = (genes != 0) & (np.arange(genes.shape[1]) >= genome.structural)
    pairs = len(genes) // 2
    a, b = genes[:pairs], genes[pairs : 2 * pairs]
    swap = (rng.random((pairs, 1)) < CROSSOVER_RATE) & (rng.random(a.shape) < 0.5)
    swap &= free[:pairs] & free[pairs : 2 * pairs]
    a[swap], b[swap] = b[swap], a[swap]
    mutants = rng.integers(genome.low, genome.high, genes.shape, endpoint=True)
    genes = np.where(free & (rng.random(genes.shape) < MUTATION_RATE), mutants, genes)
    return [tuple(row) for row in genes.tolist()]
