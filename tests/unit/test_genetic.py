"""The genetic search and the chromosome of the GRU."""

import numpy as np
import pytest

from wakewatch.models.anomaly.architecture import GENOME, PAPER_WINNER, Architecture
from wakewatch.models.genetic import Genome, breed, evolve, selection_odds


def test_the_papers_winner_decodes_to_its_layers():
    assert str(Architecture.of(PAPER_WINNER)) == "GRU 64/72/112/56, dense 78/47"


def test_scaling_gives_the_best_twice_the_average_chance():
    assert selection_odds(np.array([0.90, 0.91, 0.92])) == pytest.approx([0, 1 / 3, 2 / 3])
    assert selection_odds(np.array([0.5, 0.5])) == pytest.approx([0.5, 0.5])


def test_breeding_never_touches_the_layer_counts_or_the_unused_genes():
    rng = np.random.default_rng(0)
    parents = [(1, 4, 40, 0, 0, 0, 41, 42, 43, 44), (3, 1, 90, 91, 92, 0, 93, 0, 0, 0)] * 500

    children = breed(GENOME, parents, np.ones(1000), rng)

    assert {child[:2] for child in children} == {(1, 4), (3, 1)}
    assert all(GENOME.blank_unused(child) == child for child in children)
    assert all(
        32 <= width <= 128 for c in children for width in Architecture.of(c).gru + Architecture.of(c).dense
    )
    # Half the pairs are mixed, half of those cross, and each gene swaps half the time.
    assert np.mean([child[2] == 90 for child in children if child[0] == 1]) == pytest.approx(1 / 8, abs=0.04)
    assert np.mean([child[7] != 42 for child in children if child[0] == 1]) == pytest.approx(0.02, abs=0.015)


def test_the_search_climbs_never_loses_its_best_and_measures_each_candidate_once():
    measured = []

    def closeness(genes):
        measured.append(genes)
        return 1000 - sum(abs(gene - 70) for gene in genes)

    search = evolve(Genome((1,) * 6, (100,) * 6), closeness, 20, 40, np.random.default_rng(0))

    assert search.best_by_generation == sorted(search.best_by_generation)
    assert search.best_by_generation[0] < 950 < search.best_by_generation[-1]
    assert len(measured) == len(set(measured))


def test_an_earlier_winner_enters_the_first_generation():
    search = evolve(GENOME, lambda g: 1 + (g == PAPER_WINNER), 4, 2, np.random.default_rng(0), [PAPER_WINNER])

    assert search.fittest(1) == [PAPER_WINNER]
