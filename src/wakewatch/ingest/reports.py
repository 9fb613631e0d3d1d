"""Converts the cells of a block to reports, and rejects rows with no usable MMSI, time or position.

AIS writes "not available" as a value out of range, such as heading 511. Those values become null.
"""

from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.errors import WakewatchError
from wakewatch.ingest import cells
from wakewatch.ingest.headers import Header
from wakewatch.ingest.layouts import NMEA
from wakewatch.ingest.options import DateOrder
from wakewatch.ingest.rejects import Reject
from wakewatch.ingest.scales import Scales
from wakewatch.ingest.ship_types import LARGEST_TYPE_CODE, type_codes
from wakewatch.ingest.times import read_times
from wakewatch.models.ais.ships import ShipClass, class_of

# No AIS archive is older. Earlier times come from receivers whose clock was never set.
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
# Real reports are dated up to weeks ahead.
FURTHEST_AHEAD = timedelta(days=366)
# The MMSI and the IMO number are 30-bit fields.
LARGEST_NUMBER = 2**30 - 1
# 102.3 means "not available".
SPEED_LIMIT_KN = 102.25


def check_rows(
    block: pa.Table,
    header: Header,
    order: DateOrder | None,
    zone: tzinfo | None,
    scales: Scales,
    reject: Reject,
) -> pa.Table:
    """The usable rows. The others are rejected for the first reason that applies to them.

    The rows have the columns of `ais.positions` and `ais.identities`, with the position in `lon` and `lat`.
    The position is null in a row that has only a vessel's identity.
    """
    layout = header.layout

    def column(field: str) -> pa.Array:
        return block[field].combine_chunks() if field in header.columns else pa.nulls(len(block), pa.string())

    def text_column(field: str) -> pa.Array:
        text = cells.words(column(field))
        return pc.if_else(pc.equal(text, layout.placeholder), None, text) if layout.placeholder else text

    mmsi = _within(cells.codes(column("mmsi")), 1, LARGEST_NUMBER + 1)
    time = _with_date(column("time"), column("date"))
    times = read_times(time, order)
    if zone is None and times.is_local.any():
        raise WakewatchError(
            f"the time {str(time[int(times.is_local.argmax())])!r} has no zone, and its header names none. "
            "Say which with --time-zone UTC, or for Beijing time --time-zone Asia/Shanghai."
        )
    ts = times.in_utc(zone or UTC)
    if header.types_only:
        ts = pc.if_else(time.is_null(), pa.scalar(EARLIEST, ts.type), ts)

    raw = {field: cells.numbers(column(field)) for field in ("sog", "cog", "heading")}
    raw |= {field: cells.degrees(column(field), field) for field in ("longitude", "latitude")}
    scales.observe(raw, mmsi, ts)
    values = {field: pc.divide(raw[field], float(scales.divisors.get(field, 1))) for field in raw}
    lon, lat = values.pop("longitude"), values.pop("latitude")
    read_types = type_codes if layout.types_as_words else cells.codes
    values |= {field: read_types(column(field)) for field in ("ship_type", "registry_type")}

    # In NMEA a message either has a position or is an identity.
    needs_position = lon.is_valid() if layout is NMEA else not header.types_only
    on_earth = pc.and_(pc.less_equal(pc.abs(lon), 180), pc.less_equal(pc.abs(lat), 90))
    faults = {}
    if layout.ship_stations:
        is_ship = pc.match_substring_regex(cells.words(column("station")), layout.ship_stations)
        faults["not a ship"] = pc.invert(is_ship)
    faults |= {
        "missing or unreadable MMSI": mmsi.is_null(),
        "local time that a clock change repeats or skips": pc.and_(ts.is_null(), times.clock.is_valid()),
        "missing or unreadable time": ts.is_null(),
        "impossible date": _within(ts, EARLIEST, datetime.now(UTC) + FURTHEST_AHEAD).is_null(),
        "missing or unreadable position": pc.and_(pc.or_(lon.is_null(), lat.is_null()), needs_position),
        "position not available": pc.or_(pc.invert(on_earth), pc.and_(pc.equal(lon, 0), pc.equal(lat, 0))),
    }
    for field, read in values.items():
        if read.null_count > column(field).null_count:
            faults[f"unreadable {field}"] = pc.and_(read.is_null(), cells.words(column(field)).is_valid())
    usable = np.ones(len(block), np.bool_)
    for reason, fault in faults.items():
        if (rows := usable & cells.mask(fault)).any():
            reject(reason, block.filter(rows))
            usable &= ~rows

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
        "name": text_column("name"),
        "call_sign": text_column("call_sign"),
        "imo": _within(cells.imo_numbers(column("imo")), 1, LARGEST_NUMBER + 1).cast(pa.int32()),
    }
    return pa.table(reports).filter(usable)


def is_known_type(codes: pa.Array) -> NDArray[np.bool_]:
    return class_of(codes.fill_null(0).to_numpy()) != ShipClass.UNKNOWN


def _with_date(time: pa.Array, date: pa.Array) -> pa.Array:
    """Completes a bare time of day from the date's own column."""
    if date.null_count == len(date) or not cells.is_text(time):
        return time
    day = pc.replace_substring_regex(cells.words(date), r"[ T]00:00(:00(\.0+)?)?Z?$", "")
    bare = cells.matches(time, r"^\s*\d\d?:")
    return pc.if_else(bare, pc.binary_join_element_wise(day, time, " "), time)


def _within(values: pa.Array, start: float | datetime, stop: float | datetime) -> pa.Array:
    return pc.if_else(pc.and_(pc.greater_equal(values, start), pc.less(values, stop)), values, None)
