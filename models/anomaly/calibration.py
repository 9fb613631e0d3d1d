"""From an alert budget to a threshold, on real traffic that the network did not learn from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from wakewatch.models.anomaly.episodes import JOIN_GAP_MIN
from wakewatch.models.anomaly.kinds import WINDOWING
from wakewatch.models.columns import Floats, vessel_time_key
from wakewatch.models.windows import Windows

LEAST_PEAKS = 30
FAR_ABOVE = 3.0  # ordinary traffic has a peak this far above the top of its line one time in twenty
BEYOND_HIGHEST = 1.0  # how far above all real traffic a threshold may lie, in units of rarity
# Real traffic holds a few true anomalies. They are its highest peaks, and must not stretch the tail.
TRUE_ANOMALIES_PER_1000_HOURS = 1.0


@dataclass(frozen=True)
class Tail:
    """Where a signal's episodes come at the budgeted rate, and how fast they thin out above that."""

    threshold: float
    scale: float

    def rarity(self, signal: Floats) -> Floats:
        """0 at the threshold. Each 1 more is e times rarer in ordinary traffic."""
        return (signal - self.threshold) / self.scale

    def of_log_odds(self) -> "Tail":
        """A budget is a ceiling: in a calm sea it is not to be filled with windows that look normal."""
        return replace(self, threshold=max(self.threshold, 0.0))


def peaks(signal: Floats, windows: Windows) -> Floats:
    """The signal's highest value in each would-be episode, highest first."""
    reach = (JOIN_GAP_MIN + WINDOWING.stride_min) // WINDOWING.stride_min
    key = vessel_time_key(windows.mmsi, windows.minute)
    place = np.cumsum(np.minimum(np.diff(key, prepend=key[:1]) // WINDOWING.stride_min, reach + 1))
    line = np.full(place.max(initial=0) + 1, -np.inf)
    line[place] = signal
    return np.sort(signal[signal >= maximum_filter1d(line, 2 * reach + 1)[place]])[::-1]


def fit_tail(signal: Floats, windows: Windows, hours: float, per_1000_hours: float) -> Tail:
    """A line through the high peaks against the logarithm of their rank.

    The budget may allow only a handful of alerts in the held-out hours, or less than one. A line through
    several times as many peaks is far steadier than the last of that handful.
    """
    allowed = per_1000_hours * hours / 1000
    heights = peaks(signal, windows)[: max(LEAST_PEAKS, round(4 * allowed))]
    skipped = min(max(2, round(TRUE_ANOMALIES_PER_1000_HOURS * hours / 1000)), len(heights) // 4)

    def line(heights: Floats) -> Floats:
        return np.polyfit(np.log(np.arange(skipped, len(heights)) + 0.5), heights[skipped:], 1)

    slope, top = line(heights)
    # Peaks far above the line are true anomalies, and do not count against the budget.
    heights = heights[(heights[:skipped] > top - slope * FAR_ABOVE).sum() :]
    slope, top = line(heights)
    # Where the budget allows less than one alert, the line would run on from peaks that are not yet a tail.
    threshold = min(top + slope * np.log(allowed), heights[0] - slope * BEYOND_HIGHEST)
    return Tail(float(threshold), float(max(-slope, 1e-3)))
