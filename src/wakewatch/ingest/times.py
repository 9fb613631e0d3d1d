"""Reads times, however they are spelled."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.ingest.cells import ROUNDED, is_text, mask, matches, numbers, part, words
from wakewatch.ingest.options import DateOrder

_TIME = (
    r"^(?P<a>\d{4}|\d\d?)(?P<mark>[-/. ])(?P<b>\d\d?|[a-z]{3})[a-z]*[-/. ](?P<c>\d{4}|\d\d?)(?:t|_|,? +)"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>[01]\d|\d):?(?P<zone_minute>[0-5]\d)?)?$"
)
# Spellings that are rewritten into one that `_TIME` knows.
_RESPELLINGS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"^([a-z]{3})[a-z]*\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})", r"\2 \1 \3"),
    (r"^(20\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)(\D|$)", r"\1-\2-\3 \4:\5:\6\7"),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日 ?", r"\1-\2-\3 "),
    (r"(\d)[时点](\d\d)分(\d\d)秒", r"\1:\2:\3"),
    (r"上午 ?([\d:]+)", r"\1 am"),
    (r"下午 ?([\d:]+)", r"\1 pm"),
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Nobody puts the month first in 31.01.2024, so dots leave no doubt.
_DAY_AND_MONTH = r"^(?P<a>\d\d?)[-/ ](?P<b>\d\d?)[-/. ]\d{4}"
# From 1998 to 2096. Seconds, milli-, micro- and nanoseconds in this range cannot be taken for each other.
_EPOCH_RANGE_S = (9e8, 4e9)
_NAIVE, _IN_UTC = pa.timestamp("us"), pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Times:
    """UTC, or the local clock where `zoneless`. Null where a cell is no date with a time of day."""

    clock: pa.Array
    zoneless: NDArray[np.bool_]

    def in_utc(self, zone: tzinfo) -> pa.Array:
        """Null too where the zone's clocks changed, so that a reading came twice or never."""
        if not self.zoneless.any() or zone.utcoffset(None) == timedelta(0):
            return self.clock.cast(_IN_UTC)
        clock = self.clock.fill_null(0).to_numpy(zero_copy_only=False)
        bounded = np.clip(clock, np.datetime64("1900-01-01"), np.datetime64("2200-01-01"))
        quarters, quarter = np.unique(bounded.astype("datetime64[15m]"), return_inverse=True)
        starts = quarters.astype("datetime64[s]").tolist()
        early, late = (
            np.array([zone.utcoffset(start.replace(fold=fold)) for start in starts], "timedelta64[us]")[
                quarter
            ]
            for fold in (0, 1)
        )
        unknown = mask(self.clock.is_null()) | (self.zoneless & (early != late))
        return pa.array(np.where(self.zoneless, clock - early, clock), mask=unknown).cast(_IN_UTC)


def read_times(cells: pa.Array, order: DateOrder | None) -> Times:
    """Without an `order`, a date like 01/02/2024 is read day first: see `date_examples`."""
    if pa.types.is_timestamp(cells.type):
        return Times(cells.cast(_NAIVE, safe=False), mask(cells.is_valid()) & (cells.type.tz is None))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        times = epochs(cells)
        if times.null_count == cells.null_count:
            return Times(times, np.zeros(len(cells), np.bool_))
    if not is_text(cells):
        cells = cells.cast(pa.string())
    if pc.all(pc.greater_equal(pc.binary_length(cells), len("2020-01-01 00:00"))).as_py():
        for kind in _NAIVE, _IN_UTC:
            # A cast that fails is slow, so one cell goes first.
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(kind)
                return read_times(cells.cast(kind), order)
    distinct = cells.fill_null("").dictionary_encode()
    times, rows = _spelled(words(distinct.dictionary), order), distinct.indices.to_numpy()
    return Times(times.clock.take(rows), times.zoneless[rows])


def epochs(cells: pa.Array) -> pa.Array:
    """Seconds since 1970, or thousandths, millionths or billionths of them."""
    values = numbers(cells).fill_null(0).to_numpy()
    microseconds = np.zeros(len(values))
    for per_second in 1, 1e3, 1e6, 1e9:
        fits = (values >= _EPOCH_RANGE_S[0] * per_second) & (values < _EPOCH_RANGE_S[1] * per_second)
        microseconds[fits] = values[fits] * (1e6 / per_second)
    return pa.array(np.round(microseconds).astype("datetime64[us]"), mask=microseconds == 0)


def date_examples(cells: pa.Array) -> dict[DateOrder | None, str]:
    """A cell that proves each order, and under None one whose date differs between them. If there are any."""
    if not is_text(cells):
        return {}
    text = words(pc.unique(pc.utf8_slice_codeunits(cells, 0, len("   31/01/2024"))))
    parts = pc.extract_regex(text, _DAY_AND_MONTH)
    a, b = part(parts, "a"), part(parts, "b")
    possible = (a * b > 0) & (np.minimum(a, b) <= 12) & (np.maximum(a, b) <= 31)
    kinds = {
        DateOrder.DAY_FIRST: a > 12,
        DateOrder.MONTH_FIRST: b > 12,
        None: (a != b) & (a <= 12) & (b <= 12),
    }
    return {
        kind: text[int((possible & found).argmax())].as_py().rsplit(" ", 1)[0]
        for kind, found in kinds.items()
        if (possible & found).any()
    }


def _spelled(cells: pa.Array, order: DateOrder | None) -> Times:
    text = pc.utf8_lower(cells)
    counted = pc.if_else(matches(text, ROUNDED), None, epochs(text))
    if counted.null_count == cells.null_count:
        return Times(counted, np.zeros(len(cells), np.bool_))
    parts = pc.extract_regex(text, _TIME)
    if parts.null_count > cells.null_count:
        for pattern, replacement in _RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
        parts = pc.extract_regex(text, _TIME)

    def reads(name: str, value: str) -> NDArray[np.bool_]:
        return mask(pc.equal(pc.struct_field(parts, name), value))

    named = pc.index_in(pc.struct_field(parts, "b"), pa.array(_MONTHS)).fill_null(-1).to_numpy() + 1
    a, b, c = (
        each.astype(np.int64) for each in (part(parts, "a"), part(parts, "b") + named, part(parts, "c"))
    )
    year_first = a > 31
    either = (c > 99) & (named == 0)
    month_first = either & ((order is DateOrder.MONTH_FIRST) if order else ~reads("mark", ".") & (b > 12))
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months + (day - 1).astype("timedelta64[D]")
    exists = (year > 99) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)

    hour, pm = part(parts, "hour"), reads("half", "pm")
    hour = np.where(pm | reads("half", "am"), hour % 12 + 12 * pm, hour)
    zone_min = np.where(reads("sign", "-"), -1, 1) * (
        part(parts, "zone_hour") * 60 + part(parts, "zone_minute")
    )
    seconds = (hour * 60 + part(parts, "minute") - zone_min) * 60 + part(parts, "second")
    clock = pa.array(dates + np.round(seconds * 1e6).astype("timedelta64[us]"), mask=~exists)
    return Times(pc.coalesce(clock, counted), exists & reads("utc", "") & reads("sign", ""))
