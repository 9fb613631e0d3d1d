"""Checks that a model's files give the same outputs in a new process. This module is also that process."""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.packing import Files
from wakewatch.models.registry import LEARNED

PROBE_VESSELS, PROBE_REPORTS = 40, 100_000
TIMEOUT_S = 900


def reloads(detector: str, model: Any, files: Files, history: History) -> bool:
    moving, steps = np.unique(history.tracks.mmsi[history.tracks.under_way], return_counts=True)
    reports = history.reports[np.isin(history.reports.mmsi, moving[np.argsort(-steps)[:PROBE_VESSELS]])]
    probe = History(reports[:PROBE_REPORTS], history.declarations)
    with TemporaryDirectory() as folder:
        job, answer = pickle.dumps((detector, files, probe)), Path(folder, "outputs.npy")
        command = [sys.executable, "-P", "-m", __name__, str(answer)]
        if subprocess.run(command, input=job, capture_output=True, timeout=TIMEOUT_S).returncode:
            return False
        theirs, ours = np.load(answer), LEARNED[detector].predict(model, probe)
    return theirs.shape == ours.shape and np.allclose(theirs, ours, rtol=0, atol=1e-5)


if __name__ == "__main__":
    _detector, _files, _probe = pickle.load(sys.stdin.buffer)
    np.save(sys.argv[1], LEARNED[_detector].predict(LEARNED[_detector].load(_files), _probe))
