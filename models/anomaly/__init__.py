"""The attention GRU that finds position, course and speed anomalies."""

import os

# TensorFlow reads these as it is imported. Its oneDNN kernels may round differently from run to run.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
