"""The four classes of window, and the windows that the network reads."""

from enum import IntEnum

from wakewatch.models.ais.windows import Windowing

STEP_CONTEXT_MIN = 36  # how far back a step's features look
# Windows go on after a vessel stops, so that one stopped in a lane is still watched. The context includes
# that of the window before, because a verdict depends on both.
WINDOWING = Windowing(
    length_min=20, stride_min=10, least_steps=8, context_min=STEP_CONTEXT_MIN + 11, linger_min=20
)
STEPS = WINDOWING.length_min


class Kind(IntEnum):
    NORMAL = 0
    POSITION = 1
    COURSE = 2
    SPEED = 3

    @property
    def word(self) -> str:
        return self.name.lower()
