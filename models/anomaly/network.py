"""The network in Keras: GRU layers, additive attention, dense layers and four classes, as in the paper.

One layer is added to the paper's. It reads the last GRU layer at every step, says whether that step is
abnormal, and forecasts the next step's motion. `inference.Outputs` describes what the network returns.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wakewatch.models.anomaly.architecture import ATTENTION_UNITS, STEP_OUTPUTS, Architecture
from wakewatch.models.anomaly.features import FEATURES, MOTION_FEATURES
from wakewatch.models.anomaly.inference import KERAS_FILE, ONNX_FILE, TrainedNetwork
from wakewatch.models.anomaly.keras_setup import keras
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.columns import Floats

layers, ops = keras.layers, keras.ops
Tensor = Any
Weights = list[Floats]  # as Keras's `get_weights` returns them

# The forecast is a Student's t distribution, because most minutes bring no change and a few a sharp one.
STUDENT_DEGREES = 3.0
LEAST_SPREAD = 0.05  # about the resolution of AIS, so that a steady vessel's rounding is no surprise


def build_network(
    architecture: Architecture, weights: Weights | int = 0, unroll: bool = False
) -> keras.Model:
    """`weights` may be a seed for random ones. `unroll` changes only the speed."""
    inputs = _inputs()
    states, present = inputs["features"], inputs["present"]
    for i, units in enumerate(architecture.gru):
        states = layers.GRU(units, return_sequences=True, unroll=unroll, name=f"gru_{i}")(states)

    if architecture.attention:  # softmax(v · tanh(W h + b)) over the steps that are not padding
        hidden = layers.Dense(ATTENTION_UNITS, activation="tanh", name="attention")(states)
        score = layers.Dense(1, use_bias=False, name="attention_score")(hidden)
        attention = ops.softmax(ops.where(present, score[:, :, 0], -1e9))
    else:  # all the weight goes to the last step
        attention = ops.one_hot(ops.sum(ops.cast(present, "int32"), axis=1) - 1, STEPS)
    summary = layers.Dot(axes=1, name="weighted_sum")([attention, states])
    for i, units in enumerate(architecture.dense):
        summary = layers.Dense(units, activation="relu", name=f"dense_{i}")(summary)
    outputs = {"logits": layers.Dense(len(Kind), name="classes")(summary), "attention": attention}

    per_step = layers.Dense(STEP_OUTPUTS, name="steps")(states)
    outputs["step_logits"] = per_step[:, :, 0]
    outputs["surprise"], outputs["log_spread"] = _forecast_error(per_step[:, :, 1:], **inputs)

    network = keras.Model(inputs, outputs)
    network.set_weights(_random_weights(network, weights) if isinstance(weights, int) else weights)
    return network


def _inputs() -> dict[str, Tensor]:
    return {
        "features": keras.Input((STEPS, FEATURES), name="features"),
        "present": keras.Input((STEPS,), dtype="bool", name="present"),
    }


def _forecast_error(forecast: Tensor, features: Tensor, present: Tensor) -> list[Tensor]:
    """The two terms of the negative log-likelihood of each step's motion, as the step before forecast it."""
    mean, spread = ops.split(forecast[:, :-1], 2, axis=2)
    spread = LEAST_SPREAD + ops.softplus(spread)
    error = (features[:, 1:, :MOTION_FEATURES] - mean) / spread
    surprise = (STUDENT_DEGREES + 1) / 2 * ops.log(1 + ops.square(error) / STUDENT_DEGREES)
    # The first step has no forecast.
    return [
        ops.pad(ops.sum(term, axis=2), [[0, 0], [1, 0]]) * ops.cast(present, "float32")
        for term in (surprise, ops.log(spread))
    ]


def _random_weights(network: keras.Model, seed: int) -> Weights:
    """Keras's own seed is shared by all threads, so it cannot make a training repeatable."""
    rng = np.random.default_rng(seed)
    return [rng.normal(0, w.shape[0] ** -0.5, w.shape) * (w.name != "bias") for w in network.weights]


def export(networks: Sequence[keras.Model]) -> TrainedNetwork:
    """One model, whose outputs are the means of those of the networks."""
    inputs = _inputs()
    outputs = [network(inputs) for network in networks]
    model = keras.Model(inputs, {name: layers.Average()([o[name] for o in outputs]) for name in outputs[0]})
    model(inputs)  # Keras exports only a model that has been called
    with TemporaryDirectory() as folder:
        keras_path, onnx_path = Path(folder, KERAS_FILE), Path(folder, ONNX_FILE)
        model.save(keras_path)
        model.export(str(onnx_path), format="onnx", verbose=False)
        return TrainedNetwork(keras_path.read_bytes(), onnx_path.read_bytes())
