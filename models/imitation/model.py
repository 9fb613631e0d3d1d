"""A trained imitation model, which gives each window the calibrated log-odds that its vessel is fishing."""

from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.ships import Declarations, ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.columns import Floats
from wakewatch.models.imitation.boosting import Samples
from wakewatch.models.imitation.calibration import Calibration
from wakewatch.models.imitation.features import Topic
from wakewatch.models.imitation.forest import ANY, Forest
from wakewatch.models.imitation.presets import Preset
from wakewatch.models.imitation.vessels import WindowScores


@dataclass(frozen=True)
class ImitationModel:
    preset: Preset
    lanes: Lanes
    scaler: Floats  # [mean or spread, feature]
    forest: Forest
    calibrations: dict[int, Calibration]  # by class; `ANY` serves the classes that have none

    def calibration_for(self, ship_class: int) -> Calibration | None:
        """None for a class that this model does not judge."""
        return self.calibrations.get(ship_class, self.calibrations.get(ANY))

    def score(self, tracks: Tracks, windows: Windows, declarations: Declarations) -> WindowScores:
        ship_class = declarations.at(windows.mmsi, windows.minute)
        calibrations = [self.calibration_for(each) for each in ShipClass]
        judged = np.array([each is not None for each in calibrations])[ship_class]
        windows, ship_class = windows[judged], ship_class[judged]
        table = np.array([(c.slope, c.intercept, c.threshold) if c else (0, 0, 0) for c in calibrations])
        slope, intercept, threshold = table[ship_class].T.astype(np.float32)

        features = (self.preset.describe(tracks, windows, self.lanes) - self.scaler[0]) / self.scaler[1]
        samples = Samples(features, windows.mmsi, ship_class, self.preset.evidence_min(tracks, windows))
        log_odds = slope * self.forest.log_odds(samples) + intercept
        over = (log_odds > threshold) & (ship_class > ShipClass.FISHING)
        grounds = np.zeros((len(windows), len(Topic)), np.float32)
        contributions = self.forest.contributions(samples[over]) * np.isfinite(features[over])
        grounds[over] = np.transpose([contributions[:, self.preset.topics == t].sum(axis=1) for t in Topic])

        last = tracks[windows.last_row]
        return WindowScores(
            mmsi=windows.mmsi,
            minute=windows.minute,
            first_minute=tracks.minute[windows.row],
            last_minute=last.minute,
            ship_class=ship_class,
            log_odds=log_odds,
            threshold=threshold,
            evidence_min=samples.evidence_min,
            speed_kn=windows.mean(tracks.speed_kn, tracks.under_way),
            turn_deg=windows.mean(np.abs(tracks.turn_deg), tracks.under_way),
            longitude=last.lon,
            latitude=last.lat,
            grounds=grounds,
        )
