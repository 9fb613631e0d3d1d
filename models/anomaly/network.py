"""The network: GRU layers, additive attention, dense layers and four classes.

Beside the classes, two small heads read the last GRU layer at every step: one says whether that step is
odd, and one foresees the next step's motion, which it learns from real traffic alone.

The network is a function of a dictionary of weights, and uses the leading corner of any weight that is
wider than its layer. So the candidates of a search can all share one set of the widest weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from wakewatch.models.anomaly.features import FEATURES, MOTION
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.columns import Floats

Tensor = Any
Ops = Any  # TensorFlow to train, or `numpy_ops` to run
Weights = dict[str, Floats]

ATTENTION_WIDTH = 16
# Real motion has heavy tails: most minutes bring no change, a few a sharp one.
STUDENT_DEGREES = 3.0
LEAST_SCALE = 0.05  # about the resolution of AIS, so that a steady vessel's rounding is no surprise


@dataclass(frozen=True)
class Layers:
    gru: tuple[int, ...]
    dense: tuple[int, ...]
    attention: bool = True

    def __str__(self) -> str:
        return f"GRU {'/'.join(map(str, self.gru))}, dense {'/'.join(map(str, self.dense))}"

    @property
    def products(self) -> int:
        """Multiplications for one window."""
        sizes = {name: int(np.prod(shape)) for name, shape in self.shapes().items()}
        return sum(
            size * (1 if name.startswith(("dense", "classes")) else STEPS) for name, size in sizes.items()
        )

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """What follows the GRU layers is named for their number, and so is not shared across depths."""
        shapes: dict[str, tuple[int, ...]] = {}
        width, depth = FEATURES, len(self.gru)
        for i, units in enumerate(self.gru):
            shapes |= {f"gru{i}.input": (width, 3, units), f"gru{i}.state": (units, 3, units)}
            shapes[f"gru{i}.bias"] = (3, units)
            width = units
        shapes[f"attention{depth}.score"] = (ATTENTION_WIDTH, 1)
        linear = [
            (f"attention{depth}", width, ATTENTION_WIDTH),
            (f"steps{depth}", width, 1 + 2 * MOTION),
            *((f"dense{depth}.{i}", (width, *self.dense)[i], units) for i, units in enumerate(self.dense)),
            (f"classes{depth}.{len(self.dense)}", self.dense[-1], len(Kind)),
        ]
        for name, inputs, units in linear:
            shapes |= {f"{name}.input": (inputs, units), f"{name}.bias": (units,)}
        return shapes


class Outputs(NamedTuple):
    logits: Tensor  # [window, kind]
    attention: Tensor  # [window, step], like those below
    odd_logits: Tensor
    # The two parts of the negative log-likelihood of a step's motion, given the steps before.
    surprise: Tensor  # how far it fell from the forecast, for the spread forecast
    doubt: Tensor  # how wide that spread was


def fresh_weights(shapes: Mapping[str, tuple[int, ...]], rng: np.random.Generator) -> Weights:
    def draw(name: str, shape: tuple[int, ...]) -> Floats:
        scale = 0.0 if name.endswith("bias") else 1 / np.sqrt(shape[0])
        return (rng.standard_normal(shape) * scale).astype(np.float32)

    return {name: draw(name, shape) for name, shape in shapes.items()}


def inherit(weights: Weights, layers: Layers) -> Weights:
    """The corner of the shared weights that these layers use."""
    return {name: weights[name][tuple(map(slice, shape))].copy() for name, shape in layers.shapes().items()}


def gru(ops: Ops, inputs: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """[step, window, input] to [step, window, unit]. The gates are update, reset and candidate."""
    fixed = None not in tuple(recurrent.shape)
    units, windows = recurrent.shape[0] if fixed else ops.shape(recurrent)[0], ops.shape(inputs)[1]
    kernel, recurrent = ops.reshape(kernel, [-1, 3 * units]), ops.reshape(recurrent, [-1, 3 * units])
    gates = ops.nn.bias_add(ops.reshape(inputs, [STEPS * windows, -1]) @ kernel, ops.reshape(bias, [-1]))

    def advance(state: Tensor, gate: Tensor) -> Tensor:
        update, reset, candidate = ops.split(gate, 3, axis=1)
        from_update, from_reset, from_candidate = ops.split(state @ recurrent, 3, axis=1)
        candidate = ops.tanh(candidate + ops.sigmoid(reset + from_reset) * from_candidate)
        return candidate + ops.sigmoid(update + from_update) * (state - candidate)

    gates, start = ops.reshape(gates, [STEPS, windows, 3 * units]), ops.zeros([windows, units])
    if fixed:  # unrolled, a network runs half as fast again, but takes longer to compile
        return ops.stack([*accumulate(ops.unstack(gates, STEPS), advance, initial=start)][1:])
    return ops.scan(advance, gates, start)


def forward(
    ops: Ops, weights: Mapping[str, Tensor], layers: Layers, features: Tensor, present: Tensor
) -> Outputs:
    """The widths in `layers` may be tensors, so that one graph serves all networks of a depth."""

    def linear(name: str, inputs: Tensor, units: Tensor) -> Tensor:
        kernel = weights[f"{name}.input"][: ops.shape(inputs)[1], :units]
        return ops.nn.bias_add(inputs @ kernel, weights[f"{name}.bias"][:units])

    features = ops.transpose(features, [1, 0, 2])
    present, depth = ops.transpose(present), len(layers.gru)
    states, width = features, FEATURES
    for i, units in enumerate(layers.gru):
        kernel, recurrent, bias = (weights[f"gru{i}.{part}"] for part in ("input", "state", "bias"))
        states = gru(ops, states, kernel[:width, :, :units], recurrent[:units, :, :units], bias[:, :units])
        width = units
    flat = ops.reshape(states, [-1, width])

    if layers.attention:
        energy = ops.tanh(linear(f"attention{depth}", flat, ATTENTION_WIDTH))
        energy = ops.reshape(energy @ weights[f"attention{depth}.score"], [STEPS, -1])
        attention = ops.nn.softmax(ops.where(present, energy, -1e9), axis=0)
    else:
        attention = ops.one_hot(ops.reduce_sum(ops.cast(present, ops.int32), axis=0) - 1, STEPS, axis=0)
    summary = ops.reduce_sum(states * attention[:, :, None], axis=0)
    for i, units in enumerate(layers.dense):
        summary = ops.nn.relu(linear(f"dense{depth}.{i}", summary, units))
    logits = linear(f"classes{depth}.{len(layers.dense)}", summary, len(Kind))

    heads = ops.reshape(linear(f"steps{depth}", flat, 1 + 2 * MOTION), [STEPS, -1, 1 + 2 * MOTION])
    odd_logits, expected, scale = ops.split(heads, [1, MOTION, MOTION], axis=2)
    scale = LEAST_SCALE + ops.nn.softplus(scale[:-1])
    miss = (features[1:, :, :MOTION] - expected[:-1]) / scale
    surprise, doubt = (
        ops.pad(ops.reduce_sum(each, axis=2), [[1, 0], [0, 0]]) * ops.cast(present, ops.float32)
        for each in (
            (STUDENT_DEGREES + 1) / 2 * ops.math.log1p(miss * miss / STUDENT_DEGREES),
            ops.math.log(scale),
        )
    )
    return Outputs(logits, *map(ops.transpose, (attention, odd_logits[:, :, 0], surprise, doubt)))
