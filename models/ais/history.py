"""The input of every detector: a period's clean reports, declared classes and officers' reviews."""

from dataclasses import dataclass
from functools import cached_property

from wakewatch.models.ais.ships import Declarations, ShipClass
from wakewatch.models.ais.tracks import Reports, Tracks, build_tracks


@dataclass(frozen=True)
class Reviewed:
    """An officer's decision on an alert."""

    mmsi: int
    kind: str
    confirmed: bool
    first_minute: int
    last_minute: int
    ship_class: ShipClass
    reports: Reports | None  # from round the alert, if it is an anomaly


@dataclass(frozen=True)
class History:
    reports: Reports  # as `tracks.clean` leaves them
    declarations: Declarations
    reviews: tuple[Reviewed, ...] = ()  # of any period

    @cached_property
    def tracks(self) -> Tracks:
        return build_tracks(self.reports)
