"""Runs a trained network on windows with ONNX Runtime, so that scoring does not have to load TensorFlow."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields

import numpy as np

from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.columns import THREADS, Columns, Floats, Ints

KERAS_FILE, ONNX_FILE = "network.keras", "network.onnx"
BATCH_WINDOWS = 256

# Unless this is set before its import, ONNX Runtime sends usage data to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass(frozen=True)
class Outputs(Columns):
    """What the network says of each window."""

    logits: Floats  # [window, kind]
    attention: Floats  # [window, step], like those below
    step_logits: Floats  # the log-odds that the step is abnormal
    surprise: Floats  # how far the step's motion was from its forecast, relative to the forecast's spread


class TrainedNetwork:
    """The same network in two formats. Scoring runs the ONNX one. The Keras one is for study and reuse."""

    def __init__(self, keras_file: bytes, onnx_file: bytes) -> None:
        import onnxruntime

        self.keras_file, self.onnx_file = keras_file, onnx_file
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # `predict` runs whole batches side by side instead
        self._session = onnxruntime.InferenceSession(onnx_file, options, ["CPUExecutionProvider"])

    def predict(self, examples: Examples) -> Outputs:
        """A window's outputs are the same to the last bit, whatever other windows are run with it."""

        def run(chosen: Ints) -> Outputs:
            names = [field.name for field in fields(Outputs)]
            return Outputs(*self._session.run(names, examples.batch(chosen).inputs))

        # The last batch is filled up with repeats, because rounding can depend on the size of a batch.
        count = len(examples)
        batches = np.resize(np.arange(count), (math.ceil(count / BATCH_WINDOWS), BATCH_WINDOWS))
        with ThreadPoolExecutor(THREADS) as threads:
            return Outputs.join(list(threads.map(run, batches)))[:count]
