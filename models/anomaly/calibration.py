"""Turns the alert budget into a threshold, on real traffic that the network did not train on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.episodes import JOIN_GAP_MIN
from wakewatch.models.anomaly.kinds import WINDOWING
from wakewatch.models.columns import Floats, vessel_time_key

LEAST_PEAKS = 30
BEYOND_HIGHEST = 1.0
# Real traffic holds true anomalies too. This share of its alerts is taken to be such, on top of the budget.
# They are its highest peaks, and are left out of the fit.
TRUE_SHARE = 0.1
# The budget is a ceiling, and other hours can be richer in alerts than those that set the threshold.
AIM = 0.9


@dataclass(frozen=True)
class Tail:
    """The threshold that gives the budgeted rate of alerts, and how fast that rate falls above it."""

    threshold: float
    scale: float

    def rarity(self, signal: Floats) -> Floats:
        """0 at the threshold. Each 1 more is e times rarer in ordinary traffic."""
        return (signal - self.threshold) / self.scale

    def of_log_odds(self, highest: float) -> "Tail":
        """The threshold for the network's log-odds, whose highest value in real traffic is given.

        With little traffic, the fitted line can end far above any real value. With calm traffic, it can end
        below even odds, where it would fill the budget with windows that look normal.
        """
        return replace(self, threshold=max(min(self.threshold, highest + BEYOND_HIGHEST), 0.0))


def peaks(signal: Floats, windows: Windows) -> Floats:
    """The signal's highest value in each stretch that could become one alert, highest first."""
    reach = (JOIN_GAP_MIN + WINDOWING.stride_min) // WINDOWING.stride_min
    key = vessel_time_key(windows.mmsi, windows.minute)
    place = np.cumsum(np.minimum(np.diff(key, prepend=key[:1]) // WINDOWING.stride_min, reach + 1))
    line = np.full(place.max(initial=0) + 1, -np.inf)
    line[place] = signal
    return np.sort(signal[signal >= maximum_filter1d(line, 2 * reach + 1)[place]])[::-1]


def fit_tail(signal: Floats, windows: Windows, hours: float, per_1000_hours: float) -> Tail:
    """A line through the high peaks against the logarithm of their rank.

    The budget may allow only a few alerts in the held-out hours, or less than one. A line through
    several times as many peaks varies far less than the lowest of those few.
    """
    allowed = per_1000_hours * hours / 1000 / (1 - TRUE_SHARE)
    heights = peaks(signal, windows)[: max(LEAST_PEAKS, round(8 * allowed))]
    skipped = min(max(2, round(allowed / 3)), len(heights) // 4)
    slope, top = np.polyfit(np.log(np.arange(skipped, len(heights)) + 0.5), heights[skipped:], 1)
    return Tail(float(top + slope * np.log(AIM * allowed)), float(max(-slope, 1e-3)))
