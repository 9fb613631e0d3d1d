"""Makes a model from its files, and refuses files that are not whole.

A model takes whichever networks or trees it is given. With one missing it would load, and then score wrongly.
"""

from itertools import product
from typing import Any

from wakewatch.detectors import Detector
from wakewatch.models.packing import Files

NETWORK_FILES = {"weights.0.npz", "weights.1.npz"}
ONLY_NETWORK_FILE = "weights.npz"  # in the models of early versions
# XGBoost writes its version last. It can crash the process on a file that stops short of that.
TREES_ENDING, TREES_ENDING_BYTES = b"version[", 40


def model_from(detector: Detector, files: Files) -> Any:
    """Each detector is imported only when it is needed."""
    return _anomaly_model(files) if detector == Detector.ANOMALY else _imitation_model(files)


def _anomaly_model(files: Files) -> Any:
    from wakewatch.models.anomaly.model import AnomalyModel

    if ONLY_NETWORK_FILE not in files and (missing := NETWORK_FILES - files.keys()):
        raise KeyError(min(missing))
    model = AnomalyModel.from_files(files)
    shapes = model.layers.shapes()
    if any(weights[name].shape != shape for weights in model.weights for name, shape in shapes.items()):
        raise ValueError("the weights do not fit the layers")
    return model


def _imitation_model(files: Files) -> Any:
    from wakewatch.models.imitation.model import ImitationModel

    for name, content in files.items():
        ending = content[-TREES_ENDING_BYTES:]
        if name.endswith(".ubj") and not (TREES_ENDING in ending and ending.endswith(b"}")):
            raise ValueError(f"{name} is cut short")
    model = ImitationModel.from_files(files)
    if missing := set(product(range(model.forest.folds), model.calibrations)) - model.forest.boosters.keys():
        raise KeyError("{}.{}.ubj".format(*min(missing)))
    return model
