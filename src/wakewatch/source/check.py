"""Looks the source over, and says what it holds and what is wrong with it."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import psycopg

from wakewatch.config.settings import Settings
from wakewatch.models.ais.plausibility import mapping_problems
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import UNDER_WAY_KN
from wakewatch.periods import ALL_TIME, FAR_AHEAD, HOUR, INSTANT, Period
from wakewatch.source.connections import Connections, open_connections
from wakewatch.source.frontier import find_frontier
from wakewatch.source.indexes import brin_problems, missing_indexes
from wakewatch.source.mapping import NUMBERS
from wakewatch.source.plans import explain
from wakewatch.source.reader import Source
from wakewatch.sql import query
from wakewatch.store.late_reports import describe_late_reports
from wakewatch.store.time_zones import offsets_to_compare
from wakewatch.wording import duration

MOST_COUNTED = 1_000_000  # beyond this, the planner's estimate is shown
MOST_UNUSABLE_SHARE = 0.2  # real feeds have a few per cent
YEAR = timedelta(days=366)
SAMPLE_REPORTS, SAMPLE_HOURS = 300_000, (1, 3, 12, 24)
SPARSEST_S = 300  # beyond this, one lost report cuts a track
AHEAD = timedelta(minutes=20)


@dataclass
class Checkup:
    found: dict[str, str] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{topic + ':':<13}{text}" for topic, text in self.found.items()]
        return "\n".join(
            [*lines, "", *([f"Problem: {each}" for each in self.wrong] or ["No problem found."])]
        )


def check_source(settings: Settings) -> Checkup:
    checkup = Checkup()
    with open_connections(settings) as connections:
        source = connections.source
        _describe_mapping(checkup, source, settings)
        checkup.wrong += missing_indexes(source)
        if frontier := _describe_extent(checkup, source):
            checkup.wrong += brin_problems(source, frontier)
            for hours in SAMPLE_HOURS:
                sample = Period(frontier - hours * HOUR, frontier + INSTANT)
                if source.count(sample) > SAMPLE_REPORTS:
                    break
            _describe_sample(checkup, connections, sample)
            _describe_left_out(checkup, source, sample)
            _describe_clock_changes(checkup, source, frontier)
            _describe_lateness(checkup, source, sample, settings)
        if late := describe_late_reports(connections.store):
            checkup.wrong.append(late)
    return checkup


def _describe_mapping(checkup: Checkup, source: Source, settings: Settings) -> None:
    # A SELECT may hold the password of a foreign server.
    named = "a SELECT" if source.positions.relation.startswith("(") else settings.source.positions
    checkup.found["Source"] = f"{named}, in database {source.reader.info.dbname}"
    for table in source.positions, source.identities:
        if table:
            pairs = (f"{ours} = {column.name} ({column.type})" for ours, column in table.columns.items())
            checkup.found[table.setting.capitalize()] = ", ".join(pairs)


def _describe_extent(checkup: Checkup, source: Source) -> datetime | None:
    """Returns the frontier."""
    table = source.positions
    rows = table.rows_up_to(source.reader, MOST_COUNTED)
    checkup.found["Rows"] = f"{rows:,}"
    if rows == MOST_COUNTED:
        estimate = explain(source.reader, f"SELECT FROM {table.relation} AS source", {}, ())[0]["Plan Rows"]
        checkup.found["Rows"] = f"about {estimate:,}" if estimate > rows else f"{rows:,} or more"
    if not (frontier := find_frontier(source)):
        column = table.columns["ts"]
        statement = query("check.one_time").format(time=column.sql, relation=table.relation)
        if example := source.reader.execute(statement, ()).fetchone():
            remedy = "source.epoch_unit" if column.type in NUMBERS else "source.columns.ts"
            checkup.wrong.append(
                f"No report is dated from 2000 to now{' inside source.area' * bool(source.area)}. "
                f"One time is {example[0]}. Check {remedy}{', the area and the axes' * bool(source.area)}."
            )
        else:
            checkup.wrong.append(
                "There are no reports. Run `wakewatch ingest FILE`, or set source.positions."
            )
        return None
    first = source.earliest(ALL_TIME)
    checkup.found["Time span"] = f"{first:%Y-%m-%d %H:%M} to {frontier:%Y-%m-%d %H:%M} UTC"
    now = datetime.now(UTC)
    if ahead := source.count(Period(now + AHEAD, FAR_AHEAD)):
        checkup.found["Future"] = f"{ahead:,} reports are dated ahead, and wait for their time"
        if (
            source.count(Period(now + AHEAD, now + 14 * HOUR))
            > 0.2 * source.count(Period(now - HOUR, now))
            > 0
        ):
            checkup.wrong.append("The feed runs ahead of the clock. Check source.time_zone.")
    return frontier


def _describe_sample(checkup: Checkup, connections: Connections, sample: Period) -> None:
    stored = connections.source.reports([sample])
    checkup.wrong += mapping_problems(stored)
    with connections.store.begin() as trial:
        history = connections.pull_history([sample])
        trial.rollback()  # the mapping may be wrong
    reports, vessels = history.reports, np.unique(history.reports.mmsi)
    if not len(reports):
        return
    span = duration(sample.until - sample.since)
    checkup.found["Sample"] = f"the last {span}: {len(stored):,} reports of {len(vessels):,} vessels"
    (west, east), (south, north) = (np.quantile(axis, [0.001, 0.999]) for axis in (reports.lon, reports.lat))
    checkup.found["Area"] = f"longitude {west:.2f} to {east:.2f}, latitude {south:.2f} to {north:.2f}"
    gaps_s = np.diff(reports.time_s)[(np.diff(reports.mmsi) == 0) & ~(reports.sog[1:] <= UNDER_WAY_KN)]
    if len(gaps_s):
        checkup.found["Report rate"] = f"one every {np.median(gaps_s):.0f} s under way (median)"
        if np.median(gaps_s) > SPARSEST_S:
            checkup.wrong.append(f"Tracks need a report at least every {SPARSEST_S} s. Use a fuller table.")
    typed = np.mean(history.declarations.at(vessels, np.zeros(len(vessels), np.int64)) != ShipClass.UNKNOWN)
    checkup.found["Ship types"] = f"known for {typed:.0%} of vessels"
    if not typed:
        checkup.wrong.append(
            "No vessel has a known type, so none can be judged for imitation. Set source.columns.ship_type "
            "or source.identities, or load a file of ship types."
        )


def _describe_left_out(checkup: Checkup, source: Source, sample: Period) -> None:
    table, left_out = source.positions, source.left_out(sample)
    statement = query("check.undated").format(time=table.columns["ts"].sql, relation=table.relation)
    values = table.bounds(ALL_TIME) | {"most": MOST_COUNTED}
    (undated,) = next(source.reader.execute(statement, values, without=table.avoided_scans or ["seqscan"]))
    checkup.found["Left out"] = (
        f"of the sample, {left_out.no_mmsi:,} rows with no usable MMSI and {left_out.no_position:,} with no "
        f"usable position; of the table, {undated:,}{' or more' * (undated == MOST_COUNTED)} with no time or "
        "one before 2000"
    )
    unusable = left_out.no_mmsi + left_out.no_position
    # With an area, the rows that are left out may lie outside it.
    if not source.area and unusable > MOST_UNUSABLE_SHARE * (rows := source.count(sample)):
        checkup.wrong.append(
            f"{unusable / rows:.0%} of recent rows have no usable MMSI or position. Check source.columns, "
            "and that longitudes run from -180 to 180. If they are not reports, leave them out in a SELECT."
        )


def _describe_clock_changes(checkup: Checkup, source: Source, frontier: datetime) -> None:
    zone = source.positions.settings.time_zone
    if not zone or source.positions.columns["ts"].type != "timestamp":
        return
    repeated, skipped = source.unclear_times(Period(frontier - YEAR, frontier))
    if repeated or skipped:
        checkup.found["Local time"] = (
            f"in the last year, {repeated:,} rows were left out in the hour that a clock change repeats, and "
            f"{skipped:,} in the hour that one skips. A timestamptz column loses none"
        )
    if skipped > MOST_UNUSABLE_SHARE * source.count(Period(frontier - HOUR, frontier + INSTANT)):
        checkup.wrong.append(
            f"{skipped:,} rows have a time that does not exist in {zone}. If the source keeps no summer "
            "time, set source.time_zone to UTC or a fixed zone, such as Etc/GMT-1 for one hour ahead of UTC."
        )
    with suppress(psycopg.errors.InvalidParameterValue):  # the server need not know the zone
        values = {"zone": f":{zone.key}", **offsets_to_compare(zone)}
        (time,) = source.reader.execute(query("time_zones.nearest_disagreement"), values).fetchone() or (
            None,
        )
        if time and abs(time - frontier) < YEAR:
            checkup.found["Time zone"] = (
                f"this machine and the source's server differ on {zone} at {time:%Y-%m-%d}. This machine's "
                "rules are used, so see that its tzdata package is up to date"
            )


def _describe_lateness(checkup: Checkup, source: Source, sample: Period, settings: Settings) -> None:
    text = f"the newest report is {duration(datetime.now(UTC) - sample.until)} old"
    table = source.positions
    if "arrival" in table.columns and table.columns["arrival"].type not in NUMBERS:
        parts = {"arrival": table.time("arrival"), "ts": table.time("ts"), "during": table.during()}
        statement = query("check.delays").format(relation=table.relation, **parts)
        if seconds := next(
            source.reader.execute(statement, table.bounds(sample), without=table.avoided_scans)
        )[0]:
            half, most, worst = (timedelta(seconds=each) for each in seconds)
            text += f"; half arrive within {duration(half)}, 99% within {duration(most)}"
            text += f", all within {duration(worst)}"
            if half < settings.late_hours * HOUR < most:  # not a mere load of old data
                checkup.wrong.append(
                    f"Over 1% of reports come later than late_hours ({settings.late_hours})."
                )
    checkup.found["Lateness"] = text
