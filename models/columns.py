"""Row operations for the tables that carry the data, which are frozen dataclasses of equally long arrays.

Plain arrays are used in place of pandas because compiled loops read them directly.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

THREADS = min(os.cpu_count() or 1, 8)  # for work on arrays, which releases Python's global lock

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[Any]  # NumPy's stubs lose track of real and complex in mixed arithmetic
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Columns:
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Ints | Flags | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in self.arrays().items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})


def vessel_time_key(mmsi: Ints, time: Ints) -> NDArray[np.int64]:
    """One integer that sorts by vessel, then by a time in whole seconds or minutes since 1970."""
    return (mmsi.astype(np.int64) << 32) + time


def split_key(key: Ints) -> tuple[Ints, Ints]:
    """The inverse of `vessel_time_key`."""
    return key >> 32, key & 0xFFFFFFFF


def run_starts(*keys: NDArray[Any]) -> Flags:
    """Marks each row that differs from the one before it in any key."""
    starts = np.zeros(len(keys[0]), np.bool_)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def ranges(first: Ints, count: Ints) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows of many ranges laid end to end, and the range that each came from."""
    source = np.repeat(np.arange(len(first)), count)
    return np.arange(len(source)) + (first - (np.cumsum(count) - count))[source], source


def stable_hash(values: Ints, seed: int = 0) -> Floats:
    """A number in [0, 1) that looks random but depends only on the value and the seed."""
    mixed = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53
