"""Reads Parquet and GeoParquet. Columns keep their types."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wakewatch.errors import WakewatchError
from wakewatch.ingest.blocks import Block, Table
from wakewatch.ingest.cells import EMPTY_CELLS, is_text
from wakewatch.ingest.headers import Header, confirm, match_header, no_header
from wakewatch.ingest.lines import MAX_LINE_BYTES
from wakewatch.ingest.options import Columns
from wakewatch.ingest.unpack import Allowance

BLOCK_ROWS = 100_000
# The least that a row unpacks to. A run of equal rows takes no room in the file's own count of bytes.
ROW_BYTES = 28
_AXES = ("longitude", "latitude")


@dataclass(frozen=True)
class _Geometry:
    column: str
    to_degrees: Callable[[Any, Any], tuple[Any, Any]] | None


@contextmanager
def open_parquet(path: Path, given: Columns, allowance: Allowance) -> Iterator[Table]:
    try:
        metadata = pq.read_metadata(path)
        schema = metadata.schema.to_arrow_schema()
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        allowance.check(max(size, metadata.num_rows * ROW_BYTES))
        header = match_header(schema.names, given)
        geometry = None
        if not all(axis in header.columns for axis in _AXES) and (geometry := _geometry(metadata)):
            header = match_header([*schema.names, *_AXES], given)
            columns = {**header.columns, **dict.fromkeys(_AXES, schema.names.index(geometry.column))}
            header = replace(header, columns=columns, scales={**header.scales, **dict.fromkeys(_AXES, 1.0)})
        if header.missing:
            raise no_header(header, "in it")
        confirm(header, given)
        # Text stays a dictionary until its length has been checked.
        texts = [each.name for each in schema if is_text(each)]
        with pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20) as file:
            yield Table(header, _blocks(file, header, geometry))
    except pa.ArrowException as error:
        raise WakewatchError(f"it is damaged or cut short ({error}). Fetch it again.") from error


def _blocks(file: pq.ParquetFile, header: Header, geometry: _Geometry | None) -> Iterator[Block]:
    names = {field: header.names[number] for field, number in header.columns.items()}
    done = 0
    for batch in file.iter_batches(BLOCK_ROWS, columns=sorted(set(names.values())), use_threads=False):
        cells = _points(batch[geometry.column], geometry) if geometry else {}
        cells |= {
            field: _plain(batch[name], field, name) for field, name in names.items() if field not in cells
        }
        yield Block(pa.table(cells), np.arange(done, done + len(batch)) + 1)
        done += len(batch)


def _plain(column: pa.Array, field: str, name: str) -> pa.Array:
    """Text, numbers or times, with null for whatever means "no value"."""
    if pa.types.is_dictionary(column.type):
        if (
            is_text(column.dictionary)
            and (pc.max(pc.binary_length(column.dictionary)).as_py() or 0) > MAX_LINE_BYTES
        ):
            raise WakewatchError(f"a cell of {name!r} is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):
        if kind.bit_width < 64 and field in ("mmsi", "time"):
            raise WakewatchError(
                f"the column {name!r} holds {kind.bit_width}-bit floats, which have lost the last digits "
                f"of the {field}. Export it again as integers."
            )
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(kind) or (pa.types.is_timestamp(kind) and field == "time"):
        return column
    if pa.types.is_nested(kind):
        raise WakewatchError(
            f"the column {name!r} holds {kind}. Choose another with --columns {field}=HEADER."
        )
    text = column.cast(pa.string())
    return pc.if_else(pc.is_in(text, pa.array(EMPTY_CELLS)), None, text)


def _geometry(metadata: pq.FileMetaData) -> _Geometry | None:
    described = (metadata.metadata or {}).get(b"geo")
    if described is None:
        return None
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        geo = json.loads(described)
        name = geo["primary_column"]
        column = geo["columns"][name]
        metadata.schema.to_arrow_schema().field(name)
        if column["encoding"] not in ("WKB", "point"):
            raise WakewatchError(f"its geometries are of the kind {column['encoding']}. Export points.")
        # GeoParquet means longitude and latitude by an absent system, and "unknown" by a null one.
        if "crs" not in column:
            return _Geometry(name, None)
        if column["crs"] is None:
            raise WakewatchError("its geometries have no coordinate system. Export it again with one.")
        transformer = Transformer.from_crs(CRS.from_user_input(column["crs"]), "OGC:CRS84", always_xy=True)
    except (ValueError, KeyError, TypeError, ProjError) as error:
        raise WakewatchError(
            f"its GeoParquet metadata cannot be used ({error!r}). Export it again."
        ) from error
    return _Geometry(name, transformer.transform)


def _points(column: pa.Array, geometry: _Geometry) -> dict[str, pa.Array]:
    """Null for a geometry that is not a point."""
    import shapely

    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if pa.types.is_struct(column.type):
        x, y = (pc.struct_field(column, axis).to_numpy(zero_copy_only=False) for axis in "xy")
    else:
        shapes = shapely.from_wkb(
            column.cast(pa.binary()).to_numpy(zero_copy_only=False), on_invalid="ignore"
        )
        shapes[shapely.is_empty(shapes)] = None
        x, y = shapely.get_x(shapes), shapely.get_y(shapes)
    if geometry.to_degrees:
        x, y = geometry.to_degrees(x, y)
    return {
        axis: pa.array(values, mask=~np.isfinite(values)) for axis, values in zip(_AXES, (x, y), strict=True)
    }
