"""Decides how far the feed has reached, which hours to look at, and so which vessels' hours are due.

`plan` commits all of that at once, or nothing if many reports have vanished.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.config.source import SourceSettings
from wakewatch.errors import WakewatchError
from wakewatch.models.columns import Ints
from wakewatch.periods import FAR_AHEAD, HOUR, INSTANT, LONG_AGO, Period, hour_of
from wakewatch.scoring import losses
from wakewatch.scoring.contexts import ALL_RULES, context_of, hours_reached
from wakewatch.scoring.digests import make_due, read_digests
from wakewatch.scoring.feed_watch import last_whole_hour, remember_traffic, watch_feed
from wakewatch.scoring.lateness import count_too_late
from wakewatch.source.connections import Connections
from wakewatch.source.frontier import find_frontier
from wakewatch.source.reader import Source
from wakewatch.store.models import current_models
from wakewatch.store.progress import add_due
from wakewatch.store.session import run, transaction

Versions = dict[str, int | None]  # the current model of each detector that has one, and None for the rules

TYPE_REACH = timedelta(days=30)  # how far back a vessel's first type has its hours scored again


@dataclass(frozen=True)
class Plan:
    frontier: datetime
    remarks: list[str]  # on reports that are not scored


def current_versions(connection: Connection) -> Versions:
    return {name: model.version for name, model in current_models(connection).items()} | {ALL_RULES: None}


def plan(
    connections: Connections, settings: Settings, until: datetime | None, accepted: Period | None = None
) -> Plan | None:
    """None where there are no reports yet. In the `accepted` period, verdicts may be taken back in bulk."""
    store, source = connections.store, connections.source
    with transaction(store):
        run(store, "progress.hold_all_work")
        versions, known = current_versions(store), _scored_periods(store)
        scored_until = max((period.until for period in known.values()), default=None)
        if not (frontier := _frontier(source, until, scored_until, accepted is not None)):
            return None

        # Each detector's scored period starts `first_score_days` back, or where it already did.
        first = hour_of(frontier - timedelta(days=settings.first_score_days))
        since = {name: min(known[name].since, first) if name in known else first for name in versions}
        widened = [name for name in versions if name not in known or since[name] < known[name].since]
        for name in known.keys() & widened:
            # Hours at the old start were seen as context only, and have yet to make their own windows due.
            edge = context_of([name], Period(first, known[name].since))
            run(store, "progress.unsee", detector=name, until=edge.until)

        # New and late reports are looked for from `watched` on, and in any hour that `ingest` added to.
        earliest = hour_of(min(context_of([name], Period(since[name], frontier)).since for name in versions))
        watched = earliest
        if not widened:
            previous = min(frontier, *(known[name].until for name in versions))
            watched = max(earliest, hour_of(previous - settings.late_hours * HOUR))
        kept = _still_kept(connections, Period(watched, frontier + INSTANT))
        if kept.since == kept.until and scored_until and frontier <= scored_until:
            kept = Period(watched, kept.until)  # a source drops its oldest reports, and not its newest too
        if kept.since > watched:
            # If they come back, the hours that were scored without them as context become due again.
            run(
                store,
                "progress.forget_digests",
                since=context_of(versions, kept).since - HOUR,
                until=kept.since,
            )
        loaded = {hour_of(hour) for hour in run(store, "progress.take_loaded_hours").scalars()}
        hours = {*source.busy_hours(kept), *(hour for hour in loaded if earliest <= hour <= frontier)}
        # An hour that has lost its reports, or that a fallen frontier has left behind, loses its verdicts.
        hours |= set(run(store, "progress.seen_since", since=kept.since).scalars())
        connections.identities.copy(kept)
        hours |= _hours_of_newly_typed(connections, Period(max(earliest, watched - TYPE_REACH), watched))

        # Hours that the source has dropped could not be scored again.
        start, end = kept.since if kept.since > watched else LONG_AGO, max(frontier, scored_until or frontier)
        scored = {name: Period(max(since[name], start), end) for name in versions}
        heard = _find_changes(connections, versions, sorted(hours), scored, frontier, accepted)
        # Any due hour refreshes a vessel's identity, and one of imitation has it judged again too.
        if len(outdated := connections.identities.outdated(heard, min([watched, *loaded]), frontier)):
            name = "imitation" if "imitation" in versions else ALL_RULES
            add_due(store, name, versions[name], hour_of(frontier), outdated)
        for name in versions:
            run(store, "progress.advance", detector=name, since=since[name], frontier=frontier)
        count_too_late(store, source, Period(min(since.values()), watched))

    remarks, start = [], max(since.values())
    if widened or min(loaded, default=start) < start:
        remarks += _older_reports(source, start, frontier)
    if settings.source != SourceSettings():  # `ingest` has refused unusable rows already
        new = Period(min(scored_until + INSTANT if scored_until else first, frontier), frontier + INSTANT)
        remarks += filter(None, [str(source.left_out(new))])
    return Plan(frontier, remarks)


def plan_again(connections: Connections, period: Period, drop_empty: bool) -> None:
    """After `plan`: makes the period's hours due to the current models, with the reports they now have."""
    store, source = connections.store, connections.source
    with transaction(store):
        run(store, "progress.hold_all_work")
        versions, known = current_versions(store), _scored_periods(store)
        frontier = max(each.until for each in known.values())
        period = Period(max(period.since, LONG_AGO), min(period.until, frontier + INSTANT)).whole_hours()
        if period.until <= period.since and drop_empty:
            return  # it is beyond a frontier that has fallen, and `plan` has dealt with it
        period = period if drop_empty else _still_kept(connections, period)
        if not drop_empty and not next(source.busy_hours(period), None):
            raise WakewatchError(
                f"There are no reports in that period. The feed has reached {frontier:%Y-%m-%d %H:%M} UTC."
            )
        context = context_of(versions, period).whole_hours()
        context = Period(min(_still_kept(connections, context).since, period.since), context.until)
        seen = run(store, "progress.seen_since", since=context.since).scalars()
        hours = sorted({*source.busy_hours(context), *(hour for hour in seen if hour < context.until)})
        connections.identities.copy(Period(context.since, min(context.until, frontier + INSTANT)))
        asked = Period(period.since, period.until - INSTANT)
        counts_before = losses.seen_counts(store, context)
        counts: dict[datetime, losses.Counts] = {}
        for digests in read_digests(connections.identities, hours, frontier):
            counts |= {digest.hour: digest.counts for digest in digests}
            remember_traffic(store, (digest.traffic for digest in digests), frontier, anew=True)
            for name, version in versions.items():
                make_due(store, name, version, digests, [asked, known[name]])
                for digest in digests:
                    for hour in (digest.hour + shift * HOUR for shift in hours_reached(name)):
                        if period.since <= hour < period.until and len(digest.vessels):
                            add_due(store, name, version, hour, digest.vessels)
        losses.refuse_lost_reports(counts_before, counts, context if drop_empty else None)
        for name, version in versions.items():
            run(store, "progress.hand_over", detector=name, version=version, **vars(period))


def _find_changes(
    connections: Connections,
    versions: Versions,
    hours: list[datetime],
    scored: dict[str, Period],
    frontier: datetime,
    accepted: Period | None,
) -> Ints:
    """Makes due what has changed in these hours since they were last seen. Returns the vessels heard."""
    store, heard, last_hour = connections.store, np.zeros(0, np.int64), None
    counts_before = losses.seen_counts(store, Period(min(hours, default=frontier), FAR_AHEAD))
    counts: dict[datetime, losses.Counts] = {}
    for digests in read_digests(connections.identities, hours, frontier):
        heard = np.unique(np.concatenate([heard, *(digest.vessels for digest in digests)]))
        counts |= {digest.hour: digest.counts for digest in digests}
        last_hour = next((d.traffic for d in digests if d.hour == last_whole_hour(frontier)), last_hour)
        remember_traffic(store, (digest.traffic for digest in digests), frontier)
        for name, version in versions.items():
            make_due(store, name, version, digests, [scored[name]])
    losses.refuse_lost_reports(counts_before, counts, accepted)
    if not accepted:
        typed, still_typed = connections.identities.still_typed(heard)
        losses.refuse_lost_types(typed, still_typed, Period(hour_of(frontier), hour_of(frontier) + HOUR))
    watch_feed(store, frontier, last_hour)
    return heard


def _scored_periods(connection: Connection) -> dict[str, Period]:
    return {name: Period(*times) for name, *times in run(connection, "progress.periods")}


def _frontier(
    source: Source, until: datetime | None, previous: datetime | None, may_fall: bool
) -> datetime | None:
    """`until` and the clock cannot lower it. Only the reports themselves can."""
    if previous and not may_fall:
        losses.refuse_earlier_clock(previous)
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


def _still_kept(connections: Connections, period: Period) -> Period:
    """Without its first hours, if the source has dropped its oldest reports. Their verdicts must stay.

    Those hours have lost most of their reports, and the one after them may have lost a part.
    """
    since = period.since
    for hour, seen in losses.seen_counts(connections.store, period).items():
        if (reports := connections.source.count(Period(hour, hour + HOUR))) < seen.reports:
            since = hour + HOUR
        if 2 * reports >= seen.reports:
            break
    return Period(min(since, period.until), period.until)


def _hours_of_newly_typed(connections: Connections, closed: Period) -> set[datetime]:
    """A vessel's first type holds for its earlier hours too, if they still have all their reports."""
    if not len(vessels := connections.identities.newly_typed()):
        return set()
    rows = run(connections.store, "progress.hours_with", vessels=vessels, **vars(closed))
    return {hour for hour, seen in rows if connections.source.count(Period(hour, hour + HOUR)) >= seen}


def _older_reports(source: Source, scored_since: datetime, frontier: datetime) -> list[str]:
    if not (oldest := next(source.busy_hours(Period(LONG_AGO, scored_since)), None)):
        return []
    return [
        f"Reports go back to {oldest:%Y-%m-%d}, before the scored period. To score those too, set "
        f"first_score_days to {(frontier - oldest).days + 1} and run this command again."
    ]
