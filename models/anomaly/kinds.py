"""The four classes of window, and the windows that the network reads."""

from enum import IntEnum

from wakewatch.models.windows import Windowing

# Windows linger so that a vessel stopped in a lane is still watched.
WINDOWING = Windowing(length_min=20, stride_min=10, least_steps=8, context_min=37, linger_min=20)
STEPS = WINDOWING.length_min


class Kind(IntEnum):
    NORMAL = 0
    POSITION = 1
    COURSE = 2
    SPEED = 3

    @property
    def word(self) -> str:
        return self.name.lower()
