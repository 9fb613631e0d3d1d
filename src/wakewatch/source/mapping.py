"""Turns a table of the bureau's, in whatever shape, into SQL that gives our columns."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from hashlib import sha256
from zoneinfo import ZoneInfo

import psycopg
from psycopg import sql

from wakewatch.clock_changes import ClockChange, clock_changes, offset_at, wall_clock
from wakewatch.config.source import SourceSettings
from wakewatch.errors import WakewatchError
from wakewatch.periods import ALL_TIME, HOUR, INSTANT, LONG_AGO, Period
from wakewatch.source.plans import SORTED_INDEX_SCANS, stored_columns
from wakewatch.source.read_only import SourceReader
from wakewatch.sql import query

INTEGERS = {"int2", "int4", "int8"}
NUMBERS = INTEGERS | {"float4", "float8", "numeric"}
TEXTS = {"text", "varchar", "bpchar"}
IDENTITY_FIELDS = ("ship_type", "name", "call_sign", "imo")
OTHER_NAMES = {"longitude": "lon", "latitude": "lat"}
EPOCH, EPOCH_UNIT_US = datetime(1970, 1, 1, tzinfo=UTC), {"s": 10**6, "ms": 1000, "us": 1}
WGS84, POINT = 4326, 1
FURTHEST_COORDINATE, BEYOND_USE_M = 1e8, 5e6
CLOCK_CHANGE = 3 * HOUR  # at most
# A registry dates its rows by the ship, long before AIS. Its rows with no time hold from then too.
HISTORY_SINCE = LONG_AGO.replace(year=1900)


@dataclass(frozen=True)
class Column:
    sql: str  # quoted, and safe beside parameters
    name: str
    type: str
    modifier: int


@dataclass(frozen=True)
class SourceTable:
    setting: str  # that names it
    relation: str  # SQL
    columns: dict[str, Column]  # by our name, for those that it has
    settings: SourceSettings = field(repr=False)
    has_only_brin: bool = False  # some of its rows have a BRIN index on time, and no B-tree

    @property
    def has_identities(self) -> bool:
        return any(name in self.columns for name in IDENTITY_FIELDS)

    @property
    def fingerprint(self) -> str:
        """Changes with the table and its mapping."""
        zone = str(self.settings.time_zone) if self._has_local_times else ""
        return sha256((self.select("true") + zone).encode()).hexdigest()

    @property
    def avoided_scans(self) -> tuple[str, ...]:
        """The planner misjudges BRIN indexes, and would often read the table or another index whole."""
        return ("seqscan", *SORTED_INDEX_SCANS) if self.has_only_brin else ()

    @property
    def _has_local_times(self) -> bool:
        return "ts" in self.columns and self.columns["ts"].type == "timestamp"

    def rows_up_to(self, reader: SourceReader, most: int) -> int:
        return next(reader.execute(query("check.rows").format(relation=self.relation), {"most": most}))[0]

    def select(self, where: str) -> str:
        """Its rows that meet a condition on its own columns. `clock` is the time as stored, to sort by."""
        values = {"mmsi": self._mmsi()}
        if "ts" in self.columns:
            values |= {"ts": self.time("ts"), "clock": self.columns["ts"].sql}
        for name in IDENTITY_FIELDS:
            values[name] = f"{self.columns[name].sql if name in self.columns else 'NULL'}::text"
        if self.setting == "positions":
            values["lon"], values["lat"] = self.position()
            values["sog"] = self._number("sog", self.settings.units_per_knot, "float4")
            values["cog"] = self._number("cog", self.settings.units_per_course_degree, "float4")
        named = ", ".join(f"{value} AS {name}" for name, value in values.items())
        return f"(SELECT {named} FROM {self.relation} AS source WHERE {where})"

    def during(self) -> str:
        """The condition that `bounds` fills in. It is in the column's own type, so that its index serves."""
        clock = self.columns["ts"].sql
        condition = f"{clock} >= %(clock_since)s AND {clock} < %(clock_until)s"
        if self.setting == "identities":
            condition = f"({condition} OR %(undated)s AND ({clock} IS NULL OR {clock} < %(clock_since)s))"
        if self._has_local_times:
            condition += f" AND {self.time('ts')} >= %(since)s AND {self.time('ts')} < %(until)s"
        return condition

    def time_is_clear(self) -> str:
        """A condition that `bounds` fills in: no clock change repeats or skips the row's time."""
        if not self._has_local_times:
            return "true"
        return f"mod(width_bucket({self.columns['ts'].sql}, %(unclear_edges)s::timestamp[]), 2) = 0"

    def clock_changes(self, period: Period) -> list[ClockChange]:
        """Those in or near the period, if they bear on the table's times."""
        return self._changes_near(period) if self._has_local_times else []

    def _changes_near(self, period: Period) -> list[ClockChange]:
        return clock_changes(self._zone, period.since - CLOCK_CHANGE, period.until + CLOCK_CHANGE)

    @property
    def _zone(self) -> ZoneInfo:
        return self.settings.time_zone or ZoneInfo("UTC")

    def bounds(self, period: Period) -> dict[str, object]:
        """The values for `during`, `time` and `time_is_clear`."""
        changes = self._changes_near(period) if self.settings.time_zone else []
        return {
            **vars(period),
            "clock_since": self._as_stored(period.since, first=True),
            "clock_until": self._as_stored(period.until, first=False),
            "undated": period.since <= HISTORY_SINCE < period.until,
            "offsets": [
                offset_at(self._zone, period.since - CLOCK_CHANGE),
                *(c.offset_after for c in changes),
            ],
            "offset_starts": [wall_clock(change.at, change.offset_after) for change in changes],
            "unclear_edges": [edge for change in changes for edge in change.unclear],
        }

    def _as_stored(self, time: datetime, first: bool) -> object:
        kind = self.columns["ts"].type
        if kind == "timestamp":
            # When the clocks change, local time is not in order, so the bounds take in both offsets.
            local = [wall_clock(time, offset_at(self._zone, time + n * CLOCK_CHANGE)) for n in (-1, 1)]
            return min(local) if first else max(local)
        if kind in NUMBERS:
            count = Decimal((time - EPOCH) // INSTANT) / EPOCH_UNIT_US[self.settings.epoch_unit]
            return math.ceil(count) if kind in INTEGERS else count
        return time

    def time(self, name: str) -> str:
        """The server is given offsets, and never the zone's name, which it might understand differently.

        A local time that a clock change repeats or skips becomes the later of its two readings.
        """
        column = self.columns[name]
        time = column.sql
        if column.type == "timestamp":
            offset = f"(%(offsets)s::interval[])[1 + width_bucket({time}, %(offset_starts)s::timestamp[])]"
            time = f"(({time} - {offset}) AT TIME ZONE 'UTC')"
        elif column.type in NUMBERS:
            time = f"(timestamptz 'epoch' + {time}::float8 * interval '1 {self.settings.epoch_unit}')"
        return f"greatest({time}, '{HISTORY_SINCE}')" if self.setting == "identities" else time

    def _mmsi(self) -> str:
        """0 where it is not a number that fits."""
        if self.columns["mmsi"].type == "int4":
            return f"coalesce({self.columns['mmsi'].sql}, 0)"
        number = self._number("mmsi", 1, "float8")
        return f"CASE WHEN {number} BETWEEN 1 AND 2147483647 THEN {number}::integer ELSE 0 END"

    def _number(self, name: str, units: float, kind: str) -> str:
        if name not in self.columns:
            return f"NULL::{kind}"
        column = self.columns[name]
        value = column.sql
        if column.type in TEXTS:
            value = f"(CASE WHEN {value} ~ '^ *-?[0-9]{{1,12}}([.][0-9]*)? *$' THEN {value} END)"
        elif kind == "float4" and column.type in ("float8", "numeric"):  # a cast out of range fails the query
            value = f"(CASE WHEN abs({value}) < 1e-9 THEN 0 WHEN abs({value}) < 1e9 THEN {value} END)"
        return f"{value}::{kind}" if units == 1 else f"({value}::float8 / {units!r})::{kind}"

    def position(self) -> tuple[str, str]:
        """Longitude and latitude."""
        srid = self.settings.srid
        if column := self.columns.get("geom"):
            point = f"{column.sql}::geometry"
            declared_srid, shape = (column.modifier >> 8) & 0xFFFFF, (column.modifier >> 2) & 0x3F
            if column.modifier > 0 and (declared_srid, shape) == (WGS84, POINT):
                return f"ST_X({point})", f"ST_Y({point})"
            srid = declared_srid if column.modifier > 0 and declared_srid else srid
            usable = f"ST_GeometryType({point}) = 'ST_Point'"
            x, y = (f"(CASE WHEN {usable} THEN ST_{axis}({point}) END)" for axis in "XY")
            own_srid = f"coalesce(nullif(ST_SRID({point}), 0), {srid})"
        else:
            x, y = (self._number(name, self.settings.units_per_degree, "float8") for name in OTHER_NAMES)
            if srid == WGS84:
                return x, y
            own_srid = str(srid)
        moved = f"ST_Transform(ST_SetSRID(ST_MakePoint({x}, {y}), {own_srid}), {WGS84})"
        lon, lat = (
            f"CASE WHEN {own_srid} = {WGS84} THEN {value} "
            f"WHEN {_transformable(x, y, srid)} THEN ST_{axis}({moved}) END"
            for value, axis in ((x, "X"), (y, "Y"))
        )
        return lon, lat


@cache
def _projected_box(srid: int) -> tuple[float, float, float, float] | None:
    if srid == WGS84:
        return None
    import pyproj

    with suppress(pyproj.exceptions.ProjError):  # the server may know systems that PROJ here does not
        crs = pyproj.CRS.from_epsg(srid)
        if crs.is_projected and crs.area_of_use:
            projection = pyproj.Transformer.from_crs(WGS84, crs, always_xy=True)
            return projection.transform_bounds(*crs.area_of_use.bounds, errcheck=True)
    return None


def _transformable(x: str, y: str, srid: int) -> str:
    """PostGIS fails the whole query on one point that is far outside its projection."""
    if not (box := _projected_box(srid)):
        return f"abs({x}) + abs({y}) < {FURTHEST_COORDINATE}"
    (west, south), (east, north) = (
        (edge - BEYOND_USE_M for edge in box[:2]),
        (edge + BEYOND_USE_M for edge in box[2:]),
    )
    return f"{x} BETWEEN {west:.0f} AND {east:.0f} AND {y} BETWEEN {south:.0f} AND {north:.0f}"


def describe_positions(reader: SourceReader, settings: SourceSettings) -> SourceTable:
    relation, present = _open(reader, "positions", settings.positions)
    named = settings.columns.model_dump()
    # An arrival column is never guessed, and two numbers that were named outrank a geometry.
    unwanted = ["arrival"] + ["geom"] * bool(named["longitude"] or named["latitude"])
    named = {name: given for name, given in named.items() if given or name not in unwanted}
    columns = _match("columns", present, named, {})
    position = ["geom"] if "geom" in columns else list(OTHER_NAMES)
    _require("columns", present, columns, ["mmsi", "ts", *position])
    return _with_indexes(reader, _checked(SourceTable("positions", relation, columns, settings)))


def describe_identities(reader: SourceReader, settings: SourceSettings, text: str) -> SourceTable:
    relation, present = _open(reader, "identities", text)
    named = settings.identity_columns.model_dump()
    columns = _match("identity_columns", present, named, settings.columns.model_dump())
    table = SourceTable("identities", relation, columns, settings)
    _require("identity_columns", present, columns, ["mmsi"] + ["ship_type"] * (not table.has_identities))
    return _with_indexes(reader, _checked(table))


def _with_indexes(reader: SourceReader, table: SourceTable) -> SourceTable:
    if "ts" not in table.columns or not reader.execute(query("source.any_brin")).fetchone():
        return table
    stored = stored_columns(reader, table.relation, table.during(), table.bounds(ALL_TIME), ">=") or []
    only_brin = any("brin" in each.index_methods and "btree" not in each.index_methods for each in stored)
    return replace(table, has_only_brin=only_brin)


def _open(reader: SourceReader, setting: str, text: str) -> tuple[str, dict[str, Column]]:
    """The SQL for a table, view or SELECT, and its columns by name."""
    try:
        if re.match(r"(\s|\(|--.*\n)*(select|with|table)\s", text, re.IGNORECASE):
            relation = f"({text.strip().rstrip(';')}\n)"
        else:
            as_written = sql.Identifier(*text.replace('"', "").split(".")[-2:]).as_string()
            (relation,) = next(reader.execute(query("source.relation"), (as_written, text)))
            if relation is None:
                raise WakewatchError(
                    f"Database {reader.info.dbname} has no table or view {text}. Correct source.{setting}."
                )
        relation = relation.replace("%", "%%")
        result = reader.execute(f"SELECT * FROM {relation} AS source LIMIT 0", ()).pgresult
    except psycopg.errors.InsufficientPrivilege as error:
        cause = error.diag.message_primary or ""
        kind, _, name = cause.removeprefix("permission denied for ").rpartition(" ")
        right = f"USAGE ON SCHEMA {name}" if kind == "schema" else f"SELECT ON {name}"
        if kind != "schema" and text.endswith(f".{name}"):
            right = f"SELECT ON {text}"
        raise WakewatchError(
            f"Cannot read source.{setting}: {cause}. Its owner can run: "
            f"GRANT {right} TO {sql.Identifier(reader.info.user).as_string()};"
        ) from None
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
        raise WakewatchError(f"Cannot read source.{setting}: {error.diag.message_primary}.") from None
    assert result is not None
    numbers = range(result.nfields)
    types = dict(reader.execute(query("source.type_names"), ([result.ftype(n) for n in numbers],)).fetchall())
    present = {}
    for n in numbers:
        name = (result.fname(n) or b"").decode()
        if name in present:
            raise WakewatchError(f"source.{setting} has two columns called {name}. Leave one out.")
        quoted = "source." + sql.Identifier(name).as_string().replace("%", "%%")
        present[name] = Column(quoted, name, types[result.ftype(n)], result.fmod(n))
    return relation, present


def _match(
    section: str, present: dict[str, Column], named: dict[str, str | None], hints: dict[str, str | None]
) -> dict[str, Column]:
    by_name = {name.lower(): column for name, column in present.items()} | present
    columns = {}
    for ours, given in named.items():
        tried = [given] if given else [hints.get(ours), ours, OTHER_NAMES.get(ours)]
        spellings = [each for name in tried if name for each in (name, name.lower()) if each in by_name]
        if spellings:
            columns[ours] = by_name[spellings[0]]
        elif given:
            raise WakewatchError(
                f"source.{section}.{ours} names {given}, but the columns are: {', '.join(present)}."
            )
    return columns


def _require(section: str, present: dict[str, Column], found: dict[str, Column], needed: list[str]) -> None:
    if missing := [f"source.{section}.{name}" for name in needed if name not in found]:
        instead = " (or geom, for a geometry)" * ("longitude" in missing[-1] or "latitude" in missing[-1])
        raise WakewatchError(f"Set {' and '.join(missing)}{instead}. The columns are: {', '.join(present)}.")


def _checked(table: SourceTable) -> SourceTable:
    times = NUMBERS | {"timestamptz", "timestamp"}
    allowed = dict.fromkeys(("longitude", "latitude", "sog", "cog"), NUMBERS | TEXTS)
    # A real has too few digits for an MMSI or an epoch.
    allowed |= {"mmsi": (NUMBERS | TEXTS) - {"float4"}, "ts": times - {"float4"}, "arrival": times}
    allowed["geom"] = {"geometry", "geography"}
    for name, column in table.columns.items():
        if column.type not in allowed.get(name, [column.type]):
            raise WakewatchError(
                f"Column {column.name} of source.{table.setting} is {column.type}, and `{name}` must be one "
                f"of {', '.join(sorted(allowed[name]))}. Name another column, or cast it in a SELECT."
            )
        if name == "ts" and column.type == "timestamp" and table.settings.time_zone is None:
            raise WakewatchError(
                f"Column {column.name} of source.{table.setting} has no time zone. "
                "Set source.time_zone, to UTC or a name such as Asia/Shanghai."
            )
    return table
