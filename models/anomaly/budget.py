"""Turns the setting `training_minutes` into numbers of batches and into deadlines.

Work is counted, not timed, so that one seed gives one model. The deadlines only matter on a machine so slow
that the counted work would take longer than the budget.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wakewatch.models.anomaly.architecture import Architecture

# The time for one batch on two ordinary cores: a fixed part, and parts for each layer and multiplication.
BATCH_S, LAYER_S, MULTIPLICATION_S = 0.0015, 0.001, 0.9e-8
GRACE_SHARE = 0.25  # of a stage's time, in which it may fall behind: for compiling, or a passing load


@dataclass(frozen=True)
class Stage:
    """A stage of training. Both numbers are shares of the budget."""

    name: str
    work: float
    deadline: float


class TrainingBudget:
    def __init__(self, minutes: float, has_deadlines: bool = True) -> None:
        # Workers on other machines share the wall clock. `float()` is a clock that stays at 0.
        self._clock: Callable[[], float] = time.time if has_deadlines else float
        self._total_s = self._left_s = minutes * 60
        self._began = self._clock()
        self.cut_short = False

    def begin_training(self) -> None:
        """From now on, deadlines are shares of the time that is left."""
        now = self._clock()
        self._left_s, self._began = self._total_s - (now - self._began), now

    def batches(self, architecture: Architecture, work: float) -> int:
        """How many batches this share of the budget pays for."""
        each_s = BATCH_S + LAYER_S * architecture.layer_count
        each_s += MULTIPLICATION_S * architecture.multiplications
        return max(1, int(work * self._total_s / each_s))

    def has_time(self, deadline: float) -> bool:
        late = self._clock() - self._began >= deadline * self._left_s
        self.cut_short |= late
        return not late

    def progress(self, batches: int, deadline: float) -> Iterator[float]:
        """The share done before each batch. It runs ahead of the count where the deadline demands that."""
        began = self._clock()
        allowed_s = max(self._began + deadline * self._left_s - began, 1e-3)
        for batch in range(batches):
            by_clock = ((self._clock() - began) / allowed_s - GRACE_SHARE) / (1 - GRACE_SHARE)
            self.cut_short |= by_clock > batch / batches
            if by_clock >= 1:
                return
            yield max(batch / batches, by_clock)
