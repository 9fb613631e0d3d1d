"""Trains a network, in TensorFlow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wakewatch.models.anomaly.examples import Batch
from wakewatch.models.anomaly.features import FEATURES
from wakewatch.models.anomaly.kinds import STEPS
from wakewatch.models.anomaly.network import Layers, Tensor, Weights, forward
from wakewatch.models.anomaly.runtime import tf
from wakewatch.models.columns import Floats

STEP_LOSS_WEIGHT, SURPRISE_LOSS_WEIGHT = 0.3, 0.02
WEIGHT_DECAY = 0.05
CLIP_NORM = 1.0
# Muon, which moves a matrix equally in all directions, needs about half of Adam's steps. It takes the hidden
# layers of a network that has weights of its own. On the wide shared weights it costs more than it saves.
MUON_MOMENTUM, MUON_STEP = 0.95, 0.3
NEWTON_SCHULZ, NEWTON_SCHULZ_ROUNDS = (3.4445, -4.775, 2.0315), 5

_STEP_FLAGS, _NUMBER = tf.TensorSpec([None, STEPS], tf.bool), tf.TensorSpec([], tf.float32)
# The widths, the columns of a batch, its weights, the rate and the count of updates.
_INPUTS = (
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([None, STEPS, FEATURES], tf.float32),
    _STEP_FLAGS,
    tf.TensorSpec([None], tf.int8),
    _STEP_FLAGS,
    tf.TensorSpec([None], tf.bool),
    tf.TensorSpec([None], tf.float32),
    _NUMBER,
    _NUMBER,
)


class Learner:
    """One set of weights. If they are shared, one graph serves all networks of a depth."""

    def __init__(self, weights: Weights) -> None:
        self._weights = {name: tf.Variable(values) for name, values in weights.items()}
        self._moments: dict[str, tuple[Tensor, Tensor]] = {}
        self._graphs: dict[tuple[int, int], Callable[..., Any]] = {}
        self._updates = 0

    @property
    def weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self._weights.items()}

    def learn(self, layers: Layers, rate: float, batch: Batch, emphasis: Floats) -> Floats:
        """One update, with each window's loss weighted. Returns the windows' cross-entropies before it."""
        if not self._moments:
            self._moments = {
                name: (tf.Variable(tf.zeros_like(w)), tf.Variable(tf.zeros_like(w)))
                for name, w in self._weights.items()
            }
        self._updates += 1
        widths, numbers = (
            np.array(layers.gru + layers.dense, np.int32),
            np.array([rate, self._updates], np.float32),
        )
        inputs = widths, *batch.arrays().values(), emphasis, *numbers
        return self._graph(layers)(*map(tf.constant, inputs)).numpy()

    def _graph(self, layers: Layers) -> Callable[..., Any]:
        depth, dense = len(layers.gru), len(layers.dense)
        own = layers.shapes() == {name: tuple(w.shape) for name, w in self._weights.items()}

        def with_widths(widths: Tensor, *arguments: Tensor) -> Any:
            units = tf.unstack(widths, depth + dense)
            sized = layers if own else replace(layers, gru=units[:depth], dense=units[depth:])
            return self._learn(sized, own, *arguments)

        if (depth, dense) not in self._graphs:
            self._graphs[depth, dense] = tf.function(with_widths, autograph=False).get_concrete_function(
                *_INPUTS
            )
        return self._graphs[depth, dense]

    def _learn(self, layers: Layers, own: bool, *arguments: Tensor) -> Tensor:
        features, present, kind, odd, real, emphasis, rate, updates = arguments
        with tf.GradientTape() as tape:
            out = forward(tf, self._weights, layers, features, present)
            entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(kind, tf.int32), out.logits)
            per_step = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(odd, tf.float32), out.odd_logits)
            per_step *= STEP_LOSS_WEIGHT * tf.cast(present, tf.float32)
            per_step += SURPRISE_LOSS_WEIGHT * (out.surprise + out.doubt) * tf.cast(real, tf.float32)[:, None]
            loss = tf.reduce_mean(emphasis * (entropy + tf.reduce_mean(per_step, axis=1)))
        used = {name: g for name, g in tape.gradient(loss, self._weights).items() if g is not None}
        gradients, _ = tf.clip_by_global_norm(list(used.values()), CLIP_NORM)
        for name, gradient in zip(used, gradients, strict=True):
            weight, (mean, square) = self._weights[name], self._moments[name]
            with tf.control_dependencies(gradients):
                weight.assign_sub(rate * WEIGHT_DECAY * weight)
                if own and name.startswith(("gru", "dense")) and not name.endswith("bias"):
                    ahead = gradient + MUON_MOMENTUM * mean.assign(MUON_MOMENTUM * mean + gradient)
                    weight.assign_sub(rate * MUON_STEP * _orthogonal(ahead))
                    continue
                # The fused update: a Keras optimiser costs as much again as a small network's whole step.
                tf.raw_ops.ResourceApplyAdam(
                    var=weight.handle,
                    m=mean.handle,
                    v=square.handle,
                    beta1_power=0.9**updates,
                    beta2_power=0.99**updates,
                    lr=rate,
                    beta1=0.9,
                    beta2=0.99,
                    epsilon=1e-7,
                    grad=gradient,
                )
        return entropy


def _orthogonal(values: Tensor) -> Tensor:
    """The matrix with all its singular values brought near one size, at which its entries are about 1."""
    matrix = tf.reshape(values, [values.shape[0], -1])
    matrix /= tf.norm(matrix) + 1e-9
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_ROUNDS):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
    return max(matrix.shape) ** 0.5 * tf.reshape(matrix, values.shape)
