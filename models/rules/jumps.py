"""A vessel falls silent, and turns up further away than it could have sailed.

Tracks are cut at such gaps, so the anomaly network never sees the jump.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from wakewatch.models.ais.gaps import reach_m
from wakewatch.models.ais.geometry import KNOT_M_S, great_circle_m
from wakewatch.models.alerts import Alert
from wakewatch.models.detector import Context, Rule, RuleInput
from wakewatch.models.episodes import Episodes
from wakewatch.wording import duration


class JumpAcrossGap(Rule):
    name = "jump"
    kinds = ("position",)
    context = Context(gap_edges=True)
    episodes = Episodes(gap=timedelta(hours=3), runs_on=timedelta())  # no review covers a later jump

    def find(self, given: RuleInput) -> Iterator[Alert]:
        """Each finding lasts from the position before its gap to the one after, where it is placed."""
        assert given.gap_edges is not None
        before, after = given.gap_edges[:-1], given.gap_edges[1:]
        apart_m = great_circle_m(before.lon, before.lat, after.lon, after.lat)
        possible_m = reach_m(np.maximum(before.top_kn, after.top_kn), after.time_s - before.time_s)
        for n in np.flatnonzero((before.mmsi == after.mmsi) & after.after_gap & (apart_m > possible_m)):
            left_at, back_at = (datetime.fromtimestamp(side.time_s[n], UTC) for side in (before, after))
            needed_kn = apart_m[n] / (back_at - left_at).total_seconds() / KNOT_M_S
            yield Alert(
                mmsi=int(after.mmsi[n]),
                kind="position",
                started_at=left_at,
                ended_at=back_at,
                key_at=back_at,
                score=float(1 - possible_m[n] / apart_m[n] / 2),
                longitude=float(after.lon[n]),
                latitude=float(after.lat[n]),
                reason=(
                    f"Its position jumped {apart_m[n] / 1000:,.0f} km across a gap of "
                    f"{duration(back_at - left_at)}, which would take {needed_kn:,.0f} kn"
                ),
                magnitude=float(apart_m[n]),
            )
