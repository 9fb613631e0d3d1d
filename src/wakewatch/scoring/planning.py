"""Decides which hours to look at, and so which vessels' windows are due."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from wakewatch.config.settings import Settings
from wakewatch.config.source import SourceSettings
from wakewatch.detectors import RULES, Detector, Watcher, watcher_called
from wakewatch.errors import WakewatchError
from wakewatch.periods import FAR_AHEAD, HOUR, INSTANT, LONG_AGO, Period, hour_of
from wakewatch.scoring.digests import add_due, context_of, hours_reached, make_due, read_digests
from wakewatch.scoring.feed_watch import last_whole_hour, remember_traffic, watch_feed
from wakewatch.scoring.lateness import TooLate, count_too_late, too_late
from wakewatch.scoring.losses import (
    Counts,
    refuse_earlier_clock,
    refuse_lost_reports,
    refuse_lost_types,
    seen_counts,
)
from wakewatch.source.frontier import find_frontier
from wakewatch.source.identities import Identities
from wakewatch.source.left_out import LeftOut
from wakewatch.source.reader import Source
from wakewatch.sql import query
from wakewatch.store.session import array_text

Versions = dict[Watcher, int | None]  # of the current models

TYPE_REACH = timedelta(days=30)


@dataclass(frozen=True)
class Plan:
    frontier: datetime
    # The oldest hour with reports, when they are first found before the scored period.
    left_out: datetime | None
    too_late: TooLate | None
    unusable_rows: LeftOut | None  # among those that are new since the last run


def _scored_periods(identities: Identities) -> dict[Watcher, Period]:
    rows = identities.connection.execute(query("progress.periods"))
    return {watcher_called(name): Period(*times) for name, *times in rows}


def _still_kept(identities: Identities, period: Period) -> Period:
    """Without its first hours, if the source has dropped its oldest reports. Their verdicts must stay.

    Those hours have lost most of their reports, and the one after them may have lost a part.
    """
    since = period.since
    for hour, seen in seen_counts(identities.connection, period).items():
        if (reports := identities.source.count(Period(hour, hour + HOUR))) < seen.reports:
            since = hour + HOUR
        if 2 * reports >= seen.reports:
            break
    return Period(min(since, period.until), period.until)


def _is_whole(identities: Identities, hour: datetime, seen: int) -> bool:
    return identities.source.count(Period(hour, hour + HOUR)) >= seen


def _hours_of_newly_typed(identities: Identities, closed: Period) -> set[datetime]:
    """A vessel's first type holds for its earlier hours too, though they are no longer watched."""
    if not len(vessels := identities.newly_typed()):
        return set()
    scope = {"vessels": array_text(vessels), **vars(closed)}
    rows = identities.connection.execute(query("progress.hours_with"), scope).fetchall()
    return {hour for hour, seen in rows if _is_whole(identities, hour, seen)}


def _frontier(
    source: Source, until: datetime | None, previous: datetime | None, may_fall: bool
) -> datetime | None:
    """`until` and the clock cannot lower it. Only the reports themselves can."""
    if previous and not may_fall:
        refuse_earlier_clock(previous)
    reached = find_frontier(source, until)
    if (
        previous is None
        or (reached and reached >= previous)
        or (until and not reached and find_frontier(source))
    ):
        return reached
    if previous > datetime.now(UTC) and not may_fall:
        return previous
    if not (supported := find_frontier(source, previous)):
        raise WakewatchError(
            f"The source has lost all its reports up to {previous:%Y-%m-%d %H:%M} UTC. It may be being "
            "reloaded, so nothing was taken back, and scoring goes on when they return."
        )
    return max(reached or supported, supported)


def plan(
    identities: Identities,
    settings: Settings,
    versions: Versions,
    until: datetime | None,
    accepted: Period | None,
) -> Plan | None:
    """None where there are no reports yet. In the `accepted` period, verdicts may be taken back in bulk."""
    connection, source = identities.connection, identities.source
    with connection.transaction():
        connection.execute(query("progress.hold_all_work"))
        known = _scored_periods(identities)
        scored_until = max((period.until for period in known.values()), default=None)
        if not (frontier := _frontier(source, until, scored_until, accepted is not None)):
            return None
        furthest = max(frontier, scored_until or frontier)
        first = hour_of(frontier - timedelta(days=settings.first_score_days))
        since = {each: min(known[each].since, first) if each in known else first for each in versions}
        widened = [each for each in versions if each not in known or since[each] < known[each].since]
        for detector in known.keys() & widened:
            # Hours at the old start were seen as context only, and have yet to make their own windows due.
            edge = context_of(detector, Period(first, known[detector].since))
            connection.execute(query("progress.unsee"), {"detector": detector.value, "until": edge.until})

        # The hours in which new or late reports are looked for, and any other that `ingest` added to.
        earliest = hour_of(min(context_of(each, Period(since[each], frontier)).since for each in versions))
        watched = earliest
        if not widened:
            previous = min(frontier, *(known[detector].until for detector in versions))
            watched = max(earliest, hour_of(previous - settings.late_hours * HOUR))
        loaded = {hour_of(hour) for (hour,) in connection.execute(query("progress.take_loaded_hours"))}
        kept = _still_kept(identities, Period(watched, frontier + INSTANT))
        if kept.since == kept.until and frontier <= furthest == scored_until:
            kept = Period(watched, kept.until)  # a source drops its oldest reports, and not its newest too
        if kept.since > watched:
            # If they come back, the hours that were scored without them as context become due again.
            dropped = {
                "since": min(context_of(each, kept).since for each in versions) - HOUR,
                "until": kept.since,
            }
            connection.execute(query("progress.forget_digests"), dropped)
        hours = set(source.busy_hours(kept))
        hours |= {hour for hour in loaded if earliest <= hour <= frontier}
        # An hour that has lost its reports, or that a fallen frontier has left behind, loses its verdicts.
        hours |= {hour for (hour,) in connection.execute(query("progress.seen_since"), vars(kept))}

        identities.copy(kept)
        hours |= _hours_of_newly_typed(identities, Period(max(earliest, watched - TYPE_REACH), watched))
        seen = seen_counts(connection, Period(min(hours, default=frontier), FAR_AHEAD))
        counts: dict[datetime, Counts] = {}
        heard, last_hour = np.zeros(0, np.int64), None
        for digests in read_digests(identities, sorted(hours), frontier):
            heard = np.unique(np.concatenate([heard, *(digest.vessels for digest in digests)]))
            counts |= {digest.hour: digest.counts for digest in digests}
            last_hour = next((d.traffic for d in digests if d.hour == last_whole_hour(frontier)), last_hour)
            remember_traffic(connection, (digest.traffic for digest in digests), frontier)
            for detector, version in versions.items():
                # Hours that the source has dropped could not be scored again.
                start = max(since[detector], kept.since) if kept.since > watched else since[detector]
                make_due(connection, detector, version, digests, [Period(start, furthest)])
        refuse_lost_reports(seen, counts, accepted)
        if not accepted:
            typed, still_typed = identities.still_typed(heard)
            refuse_lost_types(typed, still_typed, Period(hour_of(frontier), hour_of(frontier) + HOUR))
        watch_feed(connection, frontier, last_hour)
        # Any due hour refreshes a vessel's identity, and one of imitation has it judged again too.
        if len(outdated := identities.outdated(heard, min([watched, *loaded]), frontier)):
            detector = Detector.IMITATION if Detector.IMITATION in versions else RULES
            add_due(connection, detector, versions[detector], hour_of(frontier), outdated)
        for detector in versions:
            row = {"detector": detector.value, "since": since[detector], "frontier": frontier}
            connection.execute(query("progress.advance"), row)
        count_too_late(connection, source, Period(min(since.values()), watched))
    start, older = max(since.values()), None
    if widened or min(loaded, default=start) < start:
        older = next(source.busy_hours(Period(LONG_AGO, start)), None)
    new = Period(min(scored_until + INSTANT if scored_until else first, frontier), frontier + INSTANT)
    # `ingest` has refused such rows already.
    unusable = None if settings.source == SourceSettings() else source.left_out(new)
    return Plan(frontier, older, too_late(connection), unusable)


def plan_again(identities: Identities, versions: Versions, period: Period, drop_empty: bool) -> None:
    """After `plan`: makes the period's hours due to these models, with the reports they now have."""
    connection, source = identities.connection, identities.source
    with connection.transaction():
        connection.execute(query("progress.hold_all_work"))
        known = _scored_periods(identities)
        frontier = max(each.until for each in known.values())
        period = Period(max(period.since, LONG_AGO), min(period.until, frontier + INSTANT)).whole_hours()
        if period.until <= period.since and drop_empty:
            return  # it is beyond a frontier that has fallen, and `plan` has dealt with it
        period = period if drop_empty else _still_kept(identities, period)
        if not drop_empty and not next(source.busy_hours(period), None):
            raise WakewatchError(
                f"There are no reports in that period. The feed has reached {frontier:%Y-%m-%d %H:%M} UTC."
            )
        contexts = [context_of(detector, period) for detector in versions]
        context = Period(min(c.since for c in contexts), max(c.until for c in contexts))
        context = context.whole_hours()
        context = Period(min(_still_kept(identities, context).since, period.since), context.until)
        seen = {hour for (hour,) in connection.execute(query("progress.seen_since"), vars(context))}
        hours = sorted({*source.busy_hours(context), *(hour for hour in seen if hour < context.until)})
        identities.copy(Period(context.since, min(context.until, frontier + INSTANT)))
        asked = Period(period.since, period.until - INSTANT)
        counts_before, counts = seen_counts(connection, context), dict[datetime, Counts]()
        for digests in read_digests(identities, hours, frontier):
            counts |= {digest.hour: digest.counts for digest in digests}
            remember_traffic(connection, (digest.traffic for digest in digests), frontier, anew=True)
            for detector, version in versions.items():
                make_due(connection, detector, version, digests, [asked, known[detector]])
                for digest in digests:
                    for hour in (digest.hour + shift * HOUR for shift in hours_reached(detector)):
                        if period.since <= hour < period.until and len(digest.vessels):
                            add_due(connection, detector, version, hour, digest.vessels)
        refuse_lost_reports(counts_before, counts, context if drop_empty else None)
        for detector, version in versions.items():
            row = {"detector": detector.value, "version": version, **vars(period)}
            connection.execute(query("progress.hand_over"), row)
