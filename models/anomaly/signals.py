"""Computes the two signals behind a verdict from the network's outputs.

`odds` is the log-odds of an anomaly. `surprise` is how far the vessel's motion was from the forecast.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.inference import Outputs
from wakewatch.models.anomaly.kinds import WINDOWING
from wakewatch.models.columns import Flags, Floats, Ints, vessel_time_key

# Subtracted from the log-odds of classes that stop, turn and speed up in their daily work. Passenger ships
# have it added: the network has learned from ferries that much is normal, and many lives are aboard.
_ALLOWANCE = {
    ShipClass.PLEASURE: 3.0,
    ShipClass.FISHING: 2.0,
    ShipClass.OTHER: 1.0,
    ShipClass.UNKNOWN: 1.0,
    ShipClass.PASSENGER: -1.0,
}
ALLOWANCE = np.array([_ALLOWANCE.get(each, 0.0) for each in ShipClass], np.float32)
# Subtracted where there is no window before to confirm a window.
SINGLE_WINDOW_ALLOWANCE = 2.0


@dataclass(frozen=True)
class Signals:
    """Each is the mean of a window and the one before it, because a true anomaly shows in both."""

    odds: Floats
    surprise: Floats
    clearer: Ints  # the one of the two windows with the higher odds, which gives the kind and the reason


def follows(windows: Windows) -> Flags:
    """Whether each window comes straight after the one before it in the list."""
    return np.diff(vessel_time_key(windows.mmsi, windows.minute), prepend=0) == WINDOWING.stride_min


def read_signals(outputs: Outputs, examples: Examples) -> Signals:
    own, paired = np.arange(len(examples)), follows(examples.windows)
    before = own - paired
    odds = logsumexp(outputs.logits[:, 1:], axis=1) - outputs.logits[:, 0]
    # Steps at rest are left out, since their motion is only the error of the position.
    surprise = (outputs.surprise * examples.under_way).mean(axis=1)
    return Signals(
        (odds + odds[before]) / 2 - SINGLE_WINDOW_ALLOWANCE * ~paired - ALLOWANCE[examples.ship_class],
        (surprise + surprise[before] * paired) / 2,
        np.where(odds[before] > odds, before, own),
    )
