"""Turns the operator's minutes into an amount of training.

Work is counted, not timed, so that one seed gives one model. The clock only steps in on a machine so slow
that the counted work would overrun the budget.
"""

import time
from collections.abc import Callable, Iterator
from uuid import uuid4

from wakewatch.models.anomaly.network import Layers

# One batch on two ordinary cores.
BATCH_S, LAYER_S, PRODUCT_S = 0.0015, 0.001, 0.9e-8


class Effort:
    def __init__(self, minutes: float, by_the_clock: bool = True) -> None:
        # The wall clock, which workers on other machines share. `float` stands at 0.
        self._clock: Callable[[], float] = time.time if by_the_clock else float
        self.seconds, self._began = minutes * 60, self._clock()
        self.cut_short = False
        self.name = uuid4().hex  # by which a worker knows the lessons of one training
        self._spare_s = self.seconds

    def begin_training(self) -> None:
        """The clock's shares are from now on shares of the time that is left."""
        now = self._clock()
        self._spare_s, self._began = self.seconds - (now - self._began), now

    def batches(self, layers: Layers, share: float) -> int:
        """How many batches this share of the budget buys."""
        each_s = BATCH_S + LAYER_S * len(layers.gru + layers.dense) + PRODUCT_S * layers.products
        return max(1, int(share * self.seconds / each_s))

    def has_time(self, by: float) -> bool:
        """Whether less than this share of the budget has passed on the clock."""
        late = self._clock() - self._began >= by * self._spare_s
        self.cut_short |= late
        return not late

    def pace(self, batches: int, by: float) -> Iterator[float]:
        """The share done before each batch. It runs ahead of the count only where the clock demands."""
        began, deadline = self._clock(), self._began + by * self._spare_s
        for batch in range(batches):
            # The first quarter of the time is grace, for compiling and for a passing load.
            clock = ((self._clock() - began) / max(deadline - began, 1e-3) - 0.25) / 0.75
            self.cut_short |= clock > batch / batches
            if clock >= 1:
                return
            yield max(batch / batches, clock)
