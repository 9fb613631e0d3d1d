"""Turns a table of the bureau's, in whatever shape, into SQL that gives our columns."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from hashlib import sha256

import psycopg
from psycopg import sql

from wakewatch.db.source_reader import SourceReader
from wakewatch.errors import WakewatchError
from wakewatch.source_settings import SourceSettings
from wakewatch.sql import query
from wakewatch.tasks.periods import HOUR, INSTANT, Period

INTEGERS = {"int2", "int4", "int8"}
NUMBERS = INTEGERS | {"float4", "float8", "numeric"}
TEXTS = {"text", "varchar", "bpchar"}
IDENTITY_FIELDS = ("ship_type", "name", "call_sign", "imo")
OTHER_NAMES = {"longitude": "lon", "latitude": "lat"}
EPOCH, EPOCH_UNIT_US = datetime(1970, 1, 1, tzinfo=UTC), {"s": 10**6, "ms": 1000, "us": 1}
WGS84, POINT = 4326, 1
FURTHEST_COORDINATE, BEYOND_USE_M = 1e8, 5e6
CLOCK_CHANGE = 3 * HOUR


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

    @property
    def has_identities(self) -> bool:
        return any(name in self.columns for name in IDENTITY_FIELDS)

    @property
    def fingerprint(self) -> str:
        """Changes with the table and its mapping."""
        return sha256(self.select("true").encode()).hexdigest()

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
        column = self.columns["ts"]
        condition = f"{column.sql} >= %(clock_since)s AND {column.sql} < %(clock_until)s"
        if column.type == "timestamp":
            condition += f" AND {self.time('ts')} >= %(since)s AND {self.time('ts')} < %(until)s"
        return condition

    def bounds(self, period: Period) -> dict[str, object]:
        since, until = self._as_stored(period.since, first=True), self._as_stored(period.until, first=False)
        return {"clock_since": since, "clock_until": until, **vars(period)}

    def _as_stored(self, time: datetime, first: bool) -> object:
        kind = self.columns["ts"].type
        if kind == "timestamp":
            # When the clocks change, local time is not in order, so the bounds take in both offsets.
            near = [(time + n * CLOCK_CHANGE).astimezone(self.settings.time_zone) for n in (-1, 1)]
            local = [time.astimezone(UTC).replace(tzinfo=None) + (t.utcoffset() or 0 * HOUR) for t in near]
            return min(local) if first else max(local)
        if kind in NUMBERS:
            count = Decimal((time - EPOCH) // INSTANT) / EPOCH_UNIT_US[self.settings.epoch_unit]
            return math.ceil(count) if kind in INTEGERS else count
        return time

    def time(self, name: str) -> str:
        column = self.columns[name]
        if column.type == "timestamp":
            zone = self.settings.time_zone
            return f"({column.sql} AT TIME ZONE {sql.quote(zone.key if zone else 'UTC')})"
        if column.type in NUMBERS:
            return f"(timestamptz 'epoch' + {column.sql}::float8 * interval '1 {self.settings.epoch_unit}')"
        return column.sql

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
    return _checked(SourceTable("positions", relation, columns, settings))


def describe_identities(reader: SourceReader, settings: SourceSettings, text: str) -> SourceTable:
    relation, present = _open(reader, "identities", text)
    named = settings.identity_columns.model_dump()
    columns = _match("identity_columns", present, named, settings.columns.model_dump())
    table = SourceTable("identities", relation, columns, settings)
    _require("identity_columns", present, columns, ["mmsi"] + ["ship_type"] * (not table.has_identities))
    return _checked(table)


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
