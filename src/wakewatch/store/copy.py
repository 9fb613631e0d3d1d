"""Bulk data in PostgreSQL's binary form: Arrow tables go in by COPY, and columns come out as arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from psycopg import sql
from sqlalchemy import Connection

from wakewatch.store.engine import driver

_START = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_END = b"\xff\xff"
# PostgreSQL counts microseconds from 2000.
_EPOCH = np.datetime64("2000-01-01", "us")
_EWKB_POINT = np.dtype(
    [("little_endian", "u1"), ("type", "<u4"), ("srid", "<u4"), ("x", "<f8"), ("y", "<f8")]
)
_POINT_WITH_SRID = 0x20000001
_ARRAY_HEADER_BYTES = 20


def copy_in(connection: Connection, table: str, rows: pa.Table) -> None:
    """Append `rows` to `table` (`name` or `schema.name`), matching columns by name.

    Types must match exactly: int16 for smallint, float32 for real, a timestamp for timestamptz, a string for
    text, `points` for geometry, and so on.
    """
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(
        sql.Identifier(*table.split(".")), sql.SQL(", ").join(map(sql.Identifier, rows.column_names))
    )
    assert connection.in_transaction()
    if len(rows):
        with driver(connection).cursor().copy(statement) as copy:
            copy.write(_START)
            # In pieces, so that the server stores one while the next is encoded.
            for batch in rows.to_batches(max_chunksize=20_000):
                if len(batch):
                    copy.write(_encode(batch))
            copy.write(_END)


def unpack_array(column: bytes | None, kind: str) -> Any:
    """What `array_send` gives for one dimension without NULLs. `kind` is NumPy's name for the type."""
    items = [("size", ">i4"), ("value", f">{kind}")]
    return np.frombuffer(memoryview(column or b"")[_ARRAY_HEADER_BYTES:], items)["value"].astype(kind)


def points(lon: NDArray[np.float64], lat: NDArray[np.float64]) -> pa.Array:
    """Values for a `geometry(Point, 4326)` column."""
    ewkb = np.empty(len(lon), _EWKB_POINT)
    ewkb["little_endian"], ewkb["type"], ewkb["srid"] = 1, _POINT_WITH_SRID, 4326
    ewkb["x"], ewkb["y"] = lon, lat
    return bytes_of(ewkb)


def _encode(batch: pa.RecordBatch) -> memoryview:
    parts = [batch.num_columns.to_bytes(2, "big")]
    for column in batch.columns:
        values = _values(column)
        parts += [bytes_of(pc.binary_length(values).fill_null(-1).to_numpy().astype(">i4")), values]
    rows = pc.binary_join_element_wise(*parts, b"", null_handling="replace")
    return memoryview(rows.buffers()[2]).cast("B")[: pc.sum(pc.binary_length(rows)).as_py()]


def _values(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        values = (column.to_numpy(zero_copy_only=False) - _EPOCH).astype("timedelta64[us]").view(np.int64)
    elif pa.types.is_primitive(column.type):
        values = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False)
    else:
        return column.cast(pa.binary())
    encoded = bytes_of(values.astype(values.dtype.newbyteorder(">")))
    return pc.if_else(column.is_valid(), encoded, None) if column.null_count else encoded


def bytes_of(values: NDArray[Any]) -> pa.Array:
    """Each item as a binary value."""
    buffers = [None, pa.py_buffer(values.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(values.itemsize), len(values), buffers).cast(pa.binary())
