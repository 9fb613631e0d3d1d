"""Converts a column of times to UTC. A cell may be a timestamp, an epoch, or a date and a time of day."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.ingest.cells import ROUNDED, group_numbers, mask, matches, numbers, words
from wakewatch.ingest.options import DateOrder

# One column may mix spellings. pandas's format="mixed" reads those too, but took 25 times as long.
_TIME = (
    r"^(?P<date>\d+[-/. ]\w+[-/. ]\d+)(?:t|_|,? +)"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>[01]\d|\d):?(?P<zone_minute>[0-5]\d)?)?$"
)
# These rewrite other spellings into one that `_TIME` matches.
_REWRITES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"^([a-z]{3})[a-z]*\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})", r"\2 \1 \3"),
    (r"^(20\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)(\D|$)", r"\1-\2-\3 \4:\5:\6\7"),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日 ?", r"\1-\2-\3 "),
    (r"(\d)[时点](\d\d)分(\d\d)秒", r"\1:\2:\3"),
    (r"上午 ?([\d:]+)", r"\1 am"),
    (r"下午 ?([\d:]+)", r"\1 pm"),
)
# From 1998 to 2096. Seconds, milli-, micro- and nanoseconds in this range cannot be taken for each other.
_EPOCH_RANGE_S = (9e8, 4e9)
_NAIVE, _IN_UTC = pa.timestamp("us"), pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Times:
    """`clock` is UTC, or local time where `is_local`. It is null where a cell has no date and time of day."""

    clock: pa.Array
    is_local: NDArray[np.bool_]

    def in_utc(self, zone: tzinfo) -> pa.Array:
        """A local time that a clock change repeats or skips becomes null."""
        if not self.is_local.any() or zone is UTC:
            return self.clock.cast(_IN_UTC)
        # pandas cannot look up the zone's rules for every year. Such dates are rejected later.
        local = self.clock.to_pandas().clip("1900-01-01", "2200-01-01")
        converted = pa.array(local.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT"))
        return pc.if_else(self.is_local, converted.cast(_IN_UTC), self.clock.cast(_IN_UTC))


def read_times(cells: pa.Array, order: DateOrder | None) -> Times:
    """Without an `order`, 01/02/2024 is read day first. day_order.py finds the order of a file."""
    if pa.types.is_timestamp(cells.type):
        return Times(cells.cast(_NAIVE, safe=False), mask(cells.is_valid()) & (cells.type.tz is None))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        times = read_epochs(cells)
        if times.null_count == cells.null_count:
            return Times(times, np.zeros(len(cells), np.bool_))
    cells = cells.cast(pa.string())
    # Arrow itself reads a column that is all ISO 8601.
    if pc.all(pc.greater_equal(pc.binary_length(cells), len("2020-01-01 00:00"))).as_py():
        for kind in _NAIVE, _IN_UTC:
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(kind)  # a cast that fails is slow, so one cell is tried first
                return read_times(cells.cast(kind), order)
    distinct = cells.fill_null("").dictionary_encode()
    times = _parse_times(pc.utf8_lower(words(distinct.dictionary)), order)
    return Times(times.clock.take(distinct.indices), times.is_local[distinct.indices.to_numpy()])


def read_epochs(cells: pa.Array) -> pa.Array:
    """Reads seconds, milliseconds, microseconds or nanoseconds since 1970."""
    values = numbers(cells).fill_null(0).to_numpy()
    microseconds = np.zeros(len(values))
    for per_second in 1, 1e3, 1e6, 1e9:
        fits = (values >= _EPOCH_RANGE_S[0] * per_second) & (values < _EPOCH_RANGE_S[1] * per_second)
        microseconds[fits] = values[fits] * (1e6 / per_second)
    return pa.array(np.round(microseconds).astype("datetime64[us]"), mask=microseconds == 0)


def _parse_times(text: pa.Array, order: DateOrder | None) -> Times:
    from_epochs = pc.if_else(matches(text, ROUNDED), None, read_epochs(text))
    if from_epochs.null_count == text.null_count:
        return Times(from_epochs, np.zeros(len(text), np.bool_))
    parts = pc.extract_regex(text, _TIME)
    if parts.null_count > text.null_count:
        for pattern, replacement in _REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        parts = pc.extract_regex(text, _TIME)

    def equals(group: str, value: str) -> NDArray[np.bool_]:
        return mask(pc.equal(pc.struct_field(parts, group), value))

    dates = pc.struct_field(parts, "date").dictionary_encode()
    midnights = pa.array([parse_date(date, order) for date in dates.dictionary.to_pylist()], _NAIVE)
    hour, minute, second = group_numbers(parts, "hour", "minute", "second")
    hour = np.select([equals("half", "am"), equals("half", "pm")], [hour % 12, hour % 12 + 12], hour)
    zone_hour, zone_minute = group_numbers(parts, "zone_hour", "zone_minute")
    offset_min = np.where(equals("sign", "-"), -1, 1) * (zone_hour * 60 + zone_minute)
    seconds = (hour * 60 + minute - offset_min) * 60 + second
    clock = pc.add(midnights.take(dates.indices), np.round(seconds * 1e6).astype("timedelta64[us]"))
    is_local = mask(clock.is_valid()) & equals("utc", "") & equals("sign", "")
    return Times(pc.coalesce(clock, from_epochs), is_local)


def parse_date(text: str, order: DateOrder | None) -> datetime | None:
    formats = ["%Y %m %d", "%Y %b %d", "%d %b %Y"]
    if order is not DateOrder.MONTH_FIRST:
        formats.append("%d %m %Y")
    # Nobody puts the month first in a date with dots.
    if order is DateOrder.MONTH_FIRST or (order is None and "." not in text):
        formats.append("%m %d %Y")
    date = " ".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", text))
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(date, each)  # noqa: DTZ007
    return None
