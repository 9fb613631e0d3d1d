"""Reads zones from GeoJSON, a GeoPackage or a Shapefile with GDAL, and converts them to degrees."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from shapely.affinity import translate
from shapely.errors import GEOSException

from wakewatch.errors import WakewatchError
from wakewatch.models.ais.zones import ALL_YEAR, Zone, ZoneKind

# GDAL reads many more formats, some of which point at other files and servers.
FILE_SIGNATURES = (b"{", b"SQLite format 3", b"\x00\x00\x27\x0a", b"PK\x03\x04")
MAX_BYTES, MAX_ZONES = 500_000_000, 20_000
# Without case and punctuation. A Shapefile cuts names at ten letters.
FIELDS = {
    "name": ("name", "zone", "zonename", "名称"),
    "kind": ("kind", "zonekind", "zonetype", "type"),
    "speed_limit_kn": ("speedlimitkn", "speedlimit", "speedlimi", "limitkn"),
    "season": ("season",),
}
EDGE_PIECES = 200  # a straight edge bends when it is transformed


@dataclass(frozen=True)
class ZoneOptions:
    """`kind`, `speed_limit_kn` and `season` hold for the whole file, in the place of its fields."""

    kind: ZoneKind | None = None
    speed_limit_kn: float | None = None
    season: str | None = None
    name_field: str | None = None
    layer: str | None = None
    crs: str | None = None


def read_zones(path: Path, options: ZoneOptions) -> list[Zone]:
    """Features that have one name and the same rules are parts of one zone."""
    try:
        crs, shapes, fields = _read_layer(path, options)
        zones: dict[Zone, list[Any]] = {}
        to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
        for n, shape in enumerate(shapes):
            values = {field: column[n] for field, column in fields.items() if not _is_empty(column[n])}
            default_name = f"{path.stem} {n + 1}" if len(shapes) > 1 else path.stem
            name = " ".join(str(values.get("name", default_name)).split())
            try:
                zone = _zone_without_area(name, values, options)
                zones.setdefault(zone, []).append(_in_degrees(shape, to_degrees))
            except WakewatchError as error:
                raise WakewatchError(f"zone {name}: {error}") from None
    except OSError as error:
        raise WakewatchError(f"Cannot read {path}: {error.strerror}.") from None
    except (WakewatchError, DataSourceError, DataLayerError, ProjError, GEOSException, UnicodeError) as error:
        raise WakewatchError(f"Cannot read {path}: {error}") from None
    return [replace(zone, area=_polygons(shapely.union_all(parts))) for zone, parts in zones.items()]


def _read_layer(path: Path, options: ZoneOptions) -> tuple[str, Any, dict[str, Any]]:
    with path.open("rb") as file:
        if not file.read(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(FILE_SIGNATURES):
            raise WakewatchError("it is not GeoJSON in UTF-8, a GeoPackage or a Shapefile.")
    if path.stat().st_size > MAX_BYTES:
        raise WakewatchError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB.")
    layers = [name for name, shape in pyogrio.list_layers(path.resolve()) if shape]
    if len(layers) > 1 and options.layer not in layers:
        raise WakewatchError(f"name one of its layers with --layer: {', '.join(layers)}.")
    with warnings.catch_warnings(action="ignore"):
        meta, _, shapes, columns = pyogrio.raw.read(
            path.resolve(), layer=options.layer, force_2d=True, max_features=MAX_ZONES + 1
        )
    if shapes is None or not 0 < len(shapes) <= MAX_ZONES:
        raise WakewatchError(f"it must hold from 1 to {MAX_ZONES:,} polygons.")
    if not (crs := options.crs or meta["crs"]):
        raise WakewatchError("it does not say its coordinate system. Name it, as in --crs EPSG:4326.")
    present = {_normalize(name): column for name, column in zip(meta["fields"], columns, strict=True)}
    if options.name_field and _normalize(options.name_field) not in present:
        raise WakewatchError(f"it has no field {options.name_field}, only: {', '.join(meta['fields'])}.")
    names = FIELDS | ({"name": (_normalize(options.name_field),)} if options.name_field else {})
    found = {ours: [present[each] for each in theirs if each in present] for ours, theirs in names.items()}
    return crs, shapely.from_wkb(shapes, on_invalid="fix"), {ours: f[0] for ours, f in found.items() if f}


def _is_empty(value: object) -> bool:
    return str(value).strip() in ("", "None", "nan")


def _normalize(word: str) -> str:
    return re.sub(r"[\W_]", "", word.casefold())


def _zone_without_area(name: str, values: Mapping[str, Any], options: ZoneOptions) -> Zone:
    kinds = {_normalize(kind): kind for kind in ZoneKind} | {"fishingclosure": ZoneKind.CLOSURE}
    if not (kind := options.kind or kinds.get(_normalize(str(values.get("kind", ""))))):
        raise WakewatchError(f"give its kind in a field `kind` or with --kind: {', '.join(ZoneKind)}.")
    limit = options.speed_limit_kn or values.get("speed_limit_kn")
    number = re.fullmatch(r"(\d+([.,]\d+)?) *(kn|kts?|knots)?", str(limit).strip(), re.IGNORECASE)
    limit_kn = float(number[1].replace(",", ".")) if number else None
    if (limit is not None and number is None) or (kind == ZoneKind.SPEED_LIMIT and not limit_kn):
        raise WakewatchError("give its limit in knots, in a field `speed_limit_kn` or with --speed-limit.")
    return Zone(name, kind, limit_kn or None, *_season(options.season or values.get("season")), None)


def _season(text: str | None) -> tuple[int, int]:
    """The first and last day as MMDD. They are read in a leap year, so that 02-29 is allowed."""
    if text is None:
        return ALL_YEAR
    days = re.split(r" *(?:/|:|to|\.\.) *", str(text).strip())
    try:
        first, last = (datetime.strptime(f"2000-{day}", "%Y-%m-%d") for day in days)  # noqa: DTZ007
    except ValueError:
        raise WakewatchError(f"the season {text!r} must give month and day, as in 05-01/08-16.") from None
    return int(f"{first:%m%d}"), int(f"{last:%m%d}")


def _in_degrees(shape: Any, to_degrees: pyproj.Transformer) -> Any:
    if shape is None or not (shape := _polygons(shape)).length:
        raise WakewatchError("it is not a polygon.")
    if to_degrees.source_crs and not to_degrees.source_crs.is_geographic:
        shape = shapely.segmentize(shape, shape.length / EDGE_PIECES)
    shape = shapely.transform(shape, to_degrees.transform, interleaved=False)
    west, south, east, north = shape.bounds
    if not (west >= -360 and east <= 360 and south >= -90 and north <= 90):
        raise WakewatchError("it is not on the Earth. Check the order of its axes, or name the right --crs.")
    pieces = []
    for part in shapely.get_parts(shape):
        # An edge of more than 180 degrees goes the short way, over the date line, unless it rings the Earth.
        steps = np.abs(np.diff(shapely.get_coordinates(part.exterior)[:, 0]))
        if ((steps > 180) & (steps < 360)).any():
            part = shapely.transform(part, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
        part = shapely.make_valid(part)
        pieces += [translate(part, turn) & shapely.box(-180, -90, 180, 90) for turn in (-360, 0, 360)]
    if not (whole := shapely.union_all(pieces)).area:
        raise WakewatchError("it has no area.")
    return whole


def _polygons(shape: Any) -> shapely.MultiPolygon:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])
