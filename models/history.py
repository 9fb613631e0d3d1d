"""The traffic of a period, as both detectors take it for training and for scoring."""

from dataclasses import dataclass
from functools import cached_property

from wakewatch.models.ships import Declarations
from wakewatch.models.tracks import Reports, Tracks, build_tracks


@dataclass(frozen=True)
class History:
    reports: Reports  # as `tracks.clean` leaves them
    declarations: Declarations

    @cached_property
    def tracks(self) -> Tracks:
        return build_tracks(self.reports)
