"""TensorFlow, set up for small networks and imported without its start-up notices."""

import os
from contextlib import suppress
from pathlib import Path

__all__ = ["tf"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The notices come from native code, before any log level applies.
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("w") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
        import tensorflow as tf
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

# No operation here is large enough to share between threads, and on one thread its rounding cannot depend on
# the number of cores. Separate operations still run side by side.
with suppress(RuntimeError):  # the caller has started TensorFlow already
    tf.config.threading.set_intra_op_parallelism_threads(1)
