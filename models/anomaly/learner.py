"""Trains and runs networks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from wakewatch.models.anomaly.examples import REVIEWED, Batch, Examples
from wakewatch.models.anomaly.features import FEATURES, OWN
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.anomaly.network import Layers, Outputs, Tensor, Weights, forward
from wakewatch.models.anomaly.runtime import tf
from wakewatch.models.columns import Floats

BATCH_WINDOWS = 256
# Every run has this many windows, padded if need be, so that a window's outputs are the same to the last
# bit whatever is scored with it.
RUN_WINDOWS = 512
REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE = 0.7, 0.05, 0.25  # of each batch
# A reviewed episode takes about 1% of each batch, and all together no more than this.
REVIEWED_WINDOW_SHARE, MOST_REVIEWED_SHARE = 0.00025, 0.1
STEP_LOSS_WEIGHT, SURPRISE_LOSS_WEIGHT = 0.3, 0.02
WEIGHT_DECAY = 0.05
CLIP_NORM = 1.0
LANE_BLUR = 0.12  # noise on the lane features, which would otherwise let the network learn places by heart

_WIDTHS = tf.TensorSpec([None], tf.int32)
_FEATURES = tf.TensorSpec([None, STEPS, FEATURES], tf.float32)
_STEP_FLAGS = tf.TensorSpec([None, STEPS], tf.bool)


class _Network:
    """One set of weights. If they are shared, one graph serves all networks of a depth."""

    def __init__(self, weights: Weights) -> None:
        self._weights = {name: tf.Variable(values) for name, values in weights.items()}
        self._moments: dict[str, tuple[Tensor, Tensor]] = {}
        self._graphs: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._updates = 0

    @property
    def weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self._weights.items()}

    def run(self, layers: Layers, examples: Examples) -> Outputs:
        """The outputs for every window, as arrays."""
        graph = self._graph(self._run, layers, _FEATURES, _STEP_FLAGS)
        parts = []
        for start in range(0, len(examples), RUN_WINDOWS):
            batch = examples.batch(np.minimum(np.arange(start, start + RUN_WINDOWS), len(examples) - 1))
            parts.append(graph(batch.features, batch.present))
        return Outputs(*(np.concatenate(column)[: len(examples)] for column in zip(*parts, strict=True)))

    def learn(self, layers: Layers, batch: Batch, rate: float) -> None:
        """One step of Adam."""
        if not self._moments:
            self._moments = {
                name: (tf.Variable(tf.zeros_like(w)), tf.Variable(tf.zeros_like(w)))
                for name, w in self._weights.items()
            }
        self._updates += 1
        kinds, real = tf.TensorSpec([None], tf.int8), tf.TensorSpec([None], tf.bool)
        number = tf.TensorSpec([], tf.float32)
        graph = self._graph(
            self._learn, layers, _FEATURES, _STEP_FLAGS, kinds, _STEP_FLAGS, real, number, number
        )
        graph(*batch.arrays().values(), np.float32(rate), np.float32(self._updates))

    def _graph(self, function: Callable[..., Any], layers: Layers, *specs: Tensor) -> Callable[..., Any]:
        depth, dense = len(layers.gru), len(layers.dense)
        own = layers.shapes() == {name: tuple(w.shape) for name, w in self._weights.items()}
        key = function.__name__, depth, dense, layers.attention, own

        def with_widths(widths: Tensor, *arguments: Tensor) -> Any:
            units = tf.unstack(widths, depth + dense)
            return function(
                layers if own else replace(layers, gru=units[:depth], dense=units[depth:]), *arguments
            )

        if key not in self._graphs:
            self._graphs[key] = tf.function(with_widths, autograph=False).get_concrete_function(
                _WIDTHS, *specs
            )
        graph, widths = self._graphs[key], np.array(layers.gru + layers.dense, np.int32)
        return lambda *arguments: graph(*map(tf.constant, (widths, *arguments)))

    def _run(self, layers: Layers, features: Tensor, present: Tensor) -> Outputs:
        return forward(self._weights, layers, features, present)

    def _learn(self, layers: Layers, *arguments: Tensor) -> Tensor:
        features, present, kind, odd, real, rate, updates = arguments
        with tf.GradientTape() as tape:
            out = forward(self._weights, layers, features, present)
            entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(kind, tf.int32), out.logits)
            per_step = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(odd, tf.float32), out.odd_logits)
            per_step *= STEP_LOSS_WEIGHT * tf.cast(present, tf.float32)
            per_step += SURPRISE_LOSS_WEIGHT * (out.surprise + out.doubt) * tf.cast(real, tf.float32)[:, None]
            loss = tf.reduce_mean(entropy) + tf.reduce_mean(per_step)
        used = {name: g for name, g in tape.gradient(loss, self._weights).items() if g is not None}
        gradients, _ = tf.clip_by_global_norm(list(used.values()), CLIP_NORM)
        # TensorFlow's fused update: a Keras optimiser costs as much again as a small network's whole step.
        for name, gradient in zip(used, gradients, strict=True):
            weight, (mean, square) = self._weights[name], self._moments[name]
            with tf.control_dependencies(gradients):
                weight.assign_sub(rate * WEIGHT_DECAY * weight)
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
        return tf.reduce_mean(entropy)


class Learner:
    """One or more networks of the same layers, which answer with their mean."""

    def __init__(self, *weights: Weights) -> None:
        self._networks = [_Network(each) for each in weights]

    @property
    def weights(self) -> Sequence[Weights]:
        return [network.weights for network in self._networks]

    def run(self, layers: Layers, examples: Examples) -> Outputs:
        with ThreadPoolExecutor(len(self._networks)) as threads:
            answers = list(threads.map(lambda network: network.run(layers, examples), self._networks))
        return Outputs(*(np.mean(column, axis=0) for column in zip(*answers, strict=True)))

    def learn(self, layers: Layers, batch: Batch, rate: float) -> None:
        for network in self._networks:
            network.learn(layers, batch, rate)


def mixture(examples: Examples) -> Floats:
    """How likely each window is to be drawn, so that the shares above hold."""
    group = np.select([examples.family == REVIEWED, examples.kind != Kind.NORMAL], [3, 2], ~examples.real)
    counts = np.bincount(group, minlength=4)
    reviewed = min(REVIEWED_WINDOW_SHARE * counts[3], MOST_REVIEWED_SHARE)
    odds = (np.array([REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE, reviewed]) / np.maximum(counts, 1))[group]
    return odds / odds.sum()


def batches(examples: Examples, rng: np.random.Generator) -> Iterator[Batch]:
    """An endless random stream, half of it mirrored, and all of it a little blurred."""
    odds = mixture(examples)
    while True:
        for chosen in rng.choice(len(examples), (200, BATCH_WINDOWS), p=odds):
            batch = examples.batch(chosen, mirrored=bool(rng.integers(2)))
            blur = LANE_BLUR * rng.standard_normal((BATCH_WINDOWS, 1, FEATURES), np.float32)
            blur[:, :, :OWN] = 0
            yield replace(batch, features=batch.features + blur)
