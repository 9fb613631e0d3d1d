"""Decides which rows are reports, and which of their values are available."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.models.ships import ShipClass, class_of
from wakewatch.readers import cells
from wakewatch.readers.layouts import Layout
from wakewatch.readers.options import DateOrder

# No AIS archive is older. Earlier times come from receivers whose clock was never set.
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
# Real reports are dated up to weeks ahead.
FURTHEST_AHEAD = timedelta(days=366)
# The MMSI and the IMO number are 30-bit fields.
LARGEST_NUMBER = 2**30 - 1
LARGEST_TYPE_CODE = 9999
# 102.3 means "not available".
SPEED_LIMIT_KN = 102.25


@dataclass(frozen=True)
class Checked:
    """The usable rows, and for each reason a mask of the others. A row is rejected for one reason only."""

    reports: pa.Table
    rejected: dict[str, NDArray[np.bool_]]


def check_rows(table: pa.Table, layout: Layout, date_order: DateOrder | None) -> Checked:
    """From text cells by field, to reports with the columns of `ais.positions` and `ais.identities`.

    The position is in `lon` and `lat`, and whatever is not available is null.
    """

    def text(field: str) -> pa.Array:
        if field in table.column_names:
            return table[field].combine_chunks()
        return pa.nulls(len(table), pa.string())

    mmsi = _within(cells.codes(text("mmsi")), 1, LARGEST_NUMBER + 1)
    ts = cells.times(text("time"), date_order).cast(pa.timestamp("us", "UTC"))
    lon, lat = cells.numbers(text("longitude")), cells.numbers(text("latitude"))
    values = {field: cells.numbers(text(field)) for field in ("sog", "cog", "heading")}
    values |= {field: cells.codes(text(field)) for field in ("ship_type", "registry_type")}

    on_earth = pc.and_(pc.less_equal(pc.abs(lon), 180), pc.less_equal(pc.abs(lat), 90))
    faults = {
        "missing or unreadable MMSI": mmsi.is_null(),
        "missing or unreadable time": ts.is_null(),
        "impossible date": _within(ts, EARLIEST, datetime.now(UTC) + FURTHEST_AHEAD).is_null(),
        "missing or unreadable position": pc.or_(lon.is_null(), lat.is_null()),
        "position not available": pc.or_(pc.invert(on_earth), pc.and_(pc.equal(lon, 0), pc.equal(lat, 0))),
    }
    for field, column in values.items():
        if column.null_count > text(field).null_count:
            faults[f"unreadable {field}"] = pc.and_(column.is_null(), cells.words(text(field)).is_valid())
    usable = np.ones(len(table), np.bool_)
    rejected = {}
    for reason, fault in faults.items():
        rejected[reason] = usable & fault.fill_null(False).to_numpy(zero_copy_only=False)
        usable &= ~rejected[reason]

    cog = values["cog"]
    cog = pc.if_else(pc.less(cog, 0), pc.add(cog, layout.negative_course_offset_deg), cog)
    broadcast, registry = (
        _within(values[field], 0, LARGEST_TYPE_CODE + 1).cast(pa.int16())
        for field in ("ship_type", "registry_type")
    )
    reports = {
        "ts": ts,
        "mmsi": mmsi.cast(pa.int32()),
        # Adding zero turns -0.0 into 0.0, so that one place has one key.
        "lon": pc.add(lon, 0.0),
        "lat": pc.add(lat, 0.0),
        "sog": _within(values["sog"].cast(pa.float32()), 0, SPEED_LIMIT_KN),
        "cog": _within(cog.cast(pa.float32()), 0, 360),
        "heading": _within(values["heading"].cast(pa.float32()), 0, 360),
        "ship_type": pc.if_else(is_known_type(broadcast), broadcast, pc.coalesce(registry, broadcast)),
        "registry_type": registry,
        "name": cells.words(text("name")),
        "call_sign": cells.words(text("call_sign")),
        "imo": _within(cells.imo_numbers(text("imo")), 1, LARGEST_NUMBER + 1).cast(pa.int32()),
    }
    return Checked(pa.table(reports).filter(usable), rejected)


def is_known_type(codes: pa.Array) -> NDArray[np.bool_]:
    return class_of(codes.fill_null(0).to_numpy()) != ShipClass.UNKNOWN


def _within(values: pa.Array, start: float | datetime, stop: float | datetime) -> pa.Array:
    return pc.if_else(pc.and_(pc.greater_equal(values, start), pc.less(values, stop)), values, None)
