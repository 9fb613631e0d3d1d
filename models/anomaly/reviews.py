"""Officers' decisions as examples: confirmed episodes are anomalies, and dismissed ones normal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wakewatch.models.ais.history import Reviewed
from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import build_tracks
from wakewatch.models.ais.windows import Windows, cut_windows
from wakewatch.models.anomaly.examples import REVIEWED, Examples, covered_rows, real_examples
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.columns import Flags

EVERY_MINUTE = replace(WINDOWING, stride_min=1, linger_min=0)
LEAST_STEPS, MOST_WINDOWS = 5, 60  # so that a long episode counts for no more than a short one


def reviewed_examples(reviews: Sequence[Reviewed], lanes: Lanes) -> Iterator[Examples]:
    for review in reviews:
        if review.reports is None or not len(tracks := build_tracks(review.reports)):
            continue
        inside = (tracks.minute >= review.first_minute) & (tracks.minute <= review.last_minute)
        windows = cut_windows(tracks, EVERY_MINUTE, inside)
        if review.confirmed:  # a window that only grazes the episode has no sure label
            windows = windows[windows.count(inside) >= min(LEAST_STEPS, inside.sum())]
        if len(windows := windows[:: len(windows) // MOST_WINDOWS + 1]):
            declared = Declarations(*np.array([[review.mmsi], [0], [review.ship_class]]))
            examples = real_examples(tracks, windows, declared, lanes)
            yield replace(
                examples,
                odd=inside[covered_rows(windows)[0]] & review.confirmed,
                kind=examples.kind + np.int8(Kind[review.kind.upper()] if review.confirmed else Kind.NORMAL),
                family=np.full_like(examples.family, REVIEWED),
            )


def touches_confirmed(windows: Windows, reviews: Sequence[Reviewed]) -> Flags:
    """These are no longer ordinary traffic, to learn from or to set a threshold by."""
    touched = np.zeros(len(windows), np.bool_)
    for review in reviews:
        if review.confirmed and review.kind != "imitation":
            own = slice(*np.searchsorted(windows.mmsi, [review.mmsi, review.mmsi + 1]))
            minute = windows.minute[own]
            touched[own] |= (minute > review.first_minute - STEPS) & (minute <= review.last_minute)
    return touched
