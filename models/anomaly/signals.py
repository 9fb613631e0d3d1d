"""The two signals behind a verdict: the network's odds of an anomaly, and its surprise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.kinds import WINDOWING
from wakewatch.models.anomaly.network import Outputs
from wakewatch.models.columns import Flags, Floats, Ints, vessel_time_key

# Log-odds taken off where stopping, turning and racing are the ordinary business of the type.
# Passenger ships get less than none: ferries teach the network to forgive much, and many lives are aboard.
_LEEWAY = {
    ShipClass.PLEASURE: 3.0,
    ShipClass.FISHING: 2.0,
    ShipClass.OTHER: 1.0,
    ShipClass.UNKNOWN: 1.0,
    ShipClass.PASSENGER: -1.0,
}
LEEWAY = np.array([_LEEWAY.get(each, 0.0) for each in ShipClass], np.float32)
# And where no window before bears a window out.
ALONE_LEEWAY = 2.0


@dataclass(frozen=True)
class Signals:
    """A window is weighed with the one before it, since a true episode shows in both and a fluke in one."""

    odds: Floats
    surprise: Floats
    telling: Ints  # which of the two is the odder, and so tells what happened


def follows(windows: Windows) -> Flags:
    """Whether each window comes straight after the one before it in the list."""
    return np.diff(vessel_time_key(windows.mmsi, windows.minute), prepend=0) == WINDOWING.stride_min


def read_signals(outputs: Outputs, examples: Examples) -> Signals:
    own, paired = np.arange(len(examples)), follows(examples.windows)
    before = own - paired
    odds = logsumexp(outputs.logits[:, 1:], axis=1) - outputs.logits[:, 0]
    # At rest, it is only the fix that wanders.
    surprise = (outputs.surprise * examples.under_way).mean(axis=1)
    return Signals(
        (odds + odds[before]) / 2 - ALONE_LEEWAY * ~paired - LEEWAY[examples.ship_class],
        (surprise + surprise[before] * paired) / 2,
        np.where(odds[before] > odds, before, own),
    )
