"""Imports Keras on TensorFlow, set up for small networks and without TensorFlow's start-up notices.

The import takes seconds, so only training imports this module. Scoring uses inference.py.
"""

import os
from contextlib import suppress
from pathlib import Path

__all__ = ["keras"]

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The notices come from native code, before any log level applies.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("w") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
        import keras
        import tensorflow as tf
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
tf.get_logger().setLevel("ERROR")  # it warns when several networks are compiled one after another

# No operation here is large enough to share between threads, and on one thread its rounding cannot depend on
# the number of cores. Separate operations still run side by side.
with suppress(RuntimeError):  # the caller has started TensorFlow already
    tf.config.threading.set_intra_op_parallelism_threads(1)
