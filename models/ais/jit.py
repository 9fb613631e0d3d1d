"""Decorators that compile a loop with numba. Such a loop may call `wrap` and `offset_m` from geometry.py."""

from numba import njit
from numba.extending import register_jitable

from wakewatch.models.ais.geometry import offset_m, wrap

register_jitable(inline="always")(wrap)
register_jitable(offset_m)

compiled = njit(cache=True, nogil=True)  # threads can run it side by side
inlined = njit(cache=True, inline="always")  # for a small function that a compiled loop calls
