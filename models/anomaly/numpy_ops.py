"""The few TensorFlow operations that the network is written in, on NumPy arrays.

With these, scoring runs the very network that was trained, without the seconds that TensorFlow takes to load.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import softmax

float32, int32 = np.float32, np.int32
reshape, shape, stack, where, pad = np.reshape, np.shape, np.stack, np.where, np.pad
tanh, transpose, reduce_sum = np.tanh, np.transpose, np.sum
math = SimpleNamespace(log=np.log, log1p=np.log1p)
nn = SimpleNamespace(
    bias_add=lambda values, bias: np.add(values, bias, out=values),
    relu=lambda values: np.maximum(values, 0),
    softmax=softmax,
    softplus=lambda values: np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))),
)


def cast(values: Any, kind: Any) -> Any:
    return values.astype(kind)


def zeros(sizes: list[int]) -> Any:
    return np.zeros(sizes, float32)


def unstack(values: Any, count: int) -> list[Any]:
    return list(values[:count])


def split(values: Any, parts: int | list[int], axis: int) -> list[Any]:
    return np.split(values, parts if isinstance(parts, int) else np.cumsum(parts[:-1]), axis)


def sigmoid(values: Any) -> Any:
    """By way of tanh, which NumPy has in vector instructions."""
    half = values * 0.5
    np.tanh(half, out=half)
    half *= 0.5
    half += 0.5
    return half


def one_hot(places: Any, depth: int, axis: int) -> Any:
    return np.eye(depth, dtype=float32)[places].swapaxes(axis, -1)
