"""Reads Parquet into blocks whose columns keep their types. GeoParquet points become two columns."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wakewatch.errors import WakewatchError
from wakewatch.ingest.cells import EMPTY_CELLS, is_text
from wakewatch.ingest.headers import Header, check_header, match_header
from wakewatch.ingest.lines import MAX_LINE_BYTES, TOO_LONG
from wakewatch.ingest.options import Columns

BLOCK_ROWS = 100_000
# The least that a row unpacks to. The size that a file states leaves out runs of equal rows.
ROW_BYTES = 28
_AXES = ("longitude", "latitude")


def read_parquet(
    source: IO[bytes], given: Columns, check_size: Callable[[int], None]
) -> tuple[Header, Iterator[pa.Table]]:
    metadata = pq.read_metadata(source)
    schema = metadata.schema.to_arrow_schema()
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    check_size(max(size, metadata.num_rows * ROW_BYTES))
    header, to_degrees = match_header(schema.names, given), None
    if not header.columns.keys() >= set(_AXES) and b"geo" in (metadata.metadata or {}):
        geometry_column, to_degrees = _read_geo_metadata(metadata.metadata[b"geo"], schema.names)
        header = match_header([*schema.names, *_AXES], given)
        columns = {**header.columns, **dict.fromkeys(_AXES, geometry_column)}
        header = replace(header, columns=columns, scales={**header.scales, **dict.fromkeys(_AXES, 1.0)})
    # Text stays a dictionary until its length has been checked.
    texts = [each.name for each in schema if is_text(each)]
    file = pq.ParquetFile(source, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20)
    return check_header(header, given), _blocks(file, header, to_degrees)


def _blocks(file: pq.ParquetFile, header: Header, to_degrees: Any) -> Iterator[pa.Table]:
    names, done = {field: header.names[number] for field, number in header.columns.items()}, 0
    for batch in file.iter_batches(BLOCK_ROWS, columns=sorted(set(names.values())), use_threads=False):
        points = _points(batch[names["longitude"]], to_degrees) if to_degrees else {}
        others = {field: name for field, name in names.items() if field not in points}
        cells = {field: _clean_column(batch[name], field, name) for field, name in others.items()}
        yield pa.table({"line_number": done + 1 + np.arange(len(batch)), **points, **cells})
        done += len(batch)


def _clean_column(column: pa.Array, field: str, name: str) -> pa.Array:
    """Text, numbers or times, with null for whatever means "no value"."""
    if pa.types.is_dictionary(column.type):
        values = column.dictionary
        if is_text(values) and (pc.binary_length(values).to_numpy() > MAX_LINE_BYTES).any():
            raise WakewatchError(f"a cell of {name!r} {TOO_LONG}")
        column = column.dictionary_decode()
    if pa.types.is_floating(kind := column.type):
        if kind.bit_width < 64 and field in ("mmsi", "time"):
            raise WakewatchError(
                f"the column {name!r} holds {kind.bit_width}-bit floats, which have lost the last digits "
                f"of the {field}. Export it again as integers."
            )
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(kind) or (pa.types.is_timestamp(kind) and field == "time"):
        return column
    if pa.types.is_nested(kind):
        raise WakewatchError(f"{name!r} holds {kind}. Choose another column with --columns {field}=HEADER.")
    text = column.cast(pa.string())
    return pc.if_else(pc.is_in(text, pa.array(EMPTY_CELLS)), None, text)


def _read_geo_metadata(text: bytes, names: list[str]) -> tuple[int, Any]:
    """The number of the primary geometry's column, and the function that turns its x and y into degrees."""
    import pyproj

    try:
        geo = json.loads(text)
        column = geo["columns"][geo["primary_column"]]
        if column["encoding"] not in ("WKB", "point"):
            raise WakewatchError(f"its geometries are of the kind {column['encoding']}. Export points.")
        # GeoParquet means longitude and latitude by an absent system, and "unknown" by a null one.
        if (crs := column.get("crs", "OGC:CRS84")) is None:
            raise WakewatchError("its geometries have no coordinate system. Export it again with one.")
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
        return names.index(geo["primary_column"]), transformer.transform
    except (ValueError, KeyError, TypeError, pyproj.exceptions.ProjError) as error:
        raise WakewatchError(f"its GeoParquet metadata is faulty ({error!r}). Export it again.") from error


def _points(column: pa.Array, to_degrees: Any) -> dict[str, pa.Array]:
    """Null for a geometry that is not a point."""
    import shapely

    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if pa.types.is_struct(column.type):
        x, y = (pc.struct_field(column, axis).to_numpy(zero_copy_only=False) for axis in "xy")
    else:
        shapes = shapely.from_wkb(np.asarray(column.cast(pa.binary())), on_invalid="ignore")
        shapes[shapely.is_empty(shapes)] = None
        x, y = shapely.get_x(shapes), shapely.get_y(shapes)
    degrees = zip(_AXES, to_degrees(x, y), strict=True)
    return {axis: pa.array(values, mask=~np.isfinite(values)) for axis, values in degrees}
