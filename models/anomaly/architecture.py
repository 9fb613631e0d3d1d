"""The sizes of a network's layers, and the chromosome that encodes them for the genetic search."""

from dataclasses import dataclass
from itertools import pairwise

from wakewatch.models.anomaly.features import FEATURES, MOTION_FEATURES
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.genetic import Chromosome, Genome

MOST_LAYERS, FEWEST_UNITS, MOST_UNITS = 4, 32, 128  # the ranges that the paper searches
ATTENTION_UNITS = 16
STEP_OUTPUTS = 1 + 2 * MOTION_FEATURES  # whether a step is abnormal, and the forecast's means and spreads
PAPER_WINNER: Chromosome = (4, 2, 64, 72, 112, 56, 78, 47, 0, 0)
# Every search starts with the smallest network, and with one near the usual winner on real traffic. So a
# search that has time for only one generation still finds a good one.
FIRST_CANDIDATES = (1, 1, FEWEST_UNITS, 0, 0, 0, FEWEST_UNITS, 0, 0, 0), (1, 1, 64, 0, 0, 0, 128, 0, 0, 0)


@dataclass(frozen=True)
class Architecture:
    """The units of each GRU layer and each dense layer."""

    gru: tuple[int, ...]
    dense: tuple[int, ...]
    attention: bool = True

    @classmethod
    def of(cls, genes: Chromosome) -> "Architecture":
        return cls(genes[2:][: genes[0]], genes[2 + MOST_LAYERS :][: genes[1]])

    def __str__(self) -> str:
        return f"GRU {'/'.join(map(str, self.gru))}, dense {'/'.join(map(str, self.dense))}"

    @property
    def layer_count(self) -> int:
        return len(self.gru + self.dense)

    @property
    def multiplications(self) -> int:
        """What it costs to score one window."""
        per_step = sum(3 * units * (inputs + units) for inputs, units in pairwise((FEATURES, *self.gru)))
        per_step += self.gru[-1] * (ATTENTION_UNITS + STEP_OUTPUTS)
        dense = pairwise((self.gru[-1], *self.dense, len(Kind)))
        return STEPS * per_step + sum(inputs * units for inputs, units in dense)


def _blank_unused(genes: Chromosome) -> Chromosome:
    used = [True, True, *(i < count for count in genes[:2] for i in range(MOST_LAYERS))]
    return tuple(gene * in_use for gene, in_use in zip(genes, used, strict=True))


# The genes are the number of GRU layers, the number of dense layers, and then four widths for each sort.
GENOME = Genome(
    low=(1, 1, *[FEWEST_UNITS] * 2 * MOST_LAYERS),
    high=(MOST_LAYERS, MOST_LAYERS, *[MOST_UNITS] * 2 * MOST_LAYERS),
    structural=2,
    blank_unused=_blank_unused,
)
