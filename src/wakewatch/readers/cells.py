"""Turns columns of text into numbers, times and names. A cell that cannot be read comes out null."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wakewatch.errors import WakewatchError
from wakewatch.readers.options import DateOrder

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^\d{1,3}([,. ']\d{3})+$"
# A spreadsheet shortens 367752440 to 3.68E+08, which is another ship.
_ROUNDED = r"^\d([.,]\d{0,7})?[eE]"
_TIME = (
    r"^(?P<a>\d{4}|\d\d?)(?P<mark>[-/. ])(?P<b>\d\d?|[a-z]{3})[a-z]*[-/. ](?P<c>\d{4}|\d\d?)(?:t|,? +)"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def words(cells: pa.Array) -> pa.Array:
    """Text in one Unicode form, without control characters or outer spaces. Null if nothing is left."""
    distinct = cells.dictionary_encode()
    text = pc.replace_substring_regex(pc.utf8_normalize(distinct.dictionary, "NFKC"), r"[\p{Cc}\s]+", " ")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text).take(distinct.indices)


def numbers(cells: pa.Array) -> pa.Array:
    """For quantities under 1,000, where a comma can only be a decimal mark."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    text = pc.replace_substring(pc.replace_substring(words(cells), ",", "."), "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


def codes(cells: pa.Array) -> pa.Array:
    """Whole numbers, also when written as 95.0 or 367,752,440."""
    distinct = cells.dictionary_encode()
    text = words(distinct.dictionary)
    ungrouped = pc.replace_substring_regex(text, r"\D", "")
    grouped = pc.and_not(
        pc.match_substring_regex(text, _GROUPED), pc.match_substring_regex(text, r"^\d+[.,]000$")
    )
    values = numbers(pc.if_else(grouped, ungrouped, text))
    rounded = pc.and_(pc.match_substring_regex(text, _ROUNDED), pc.greater(values, 1e6))
    return pc.if_else(pc.and_not(pc.equal(values, pc.floor(values)), rounded), values, None).take(
        distinct.indices
    )


def imo_numbers(cells: pa.Array) -> pa.Array:
    """IMO9043897 as 9043897."""
    distinct = cells.dictionary_encode()
    return codes(pc.replace_substring_regex(distinct.dictionary, r"(?i)^\s*imo", "")).take(distinct.indices)


def times(cells: pa.Array, order: DateOrder | None) -> pa.Array:
    """UTC, unless the cell gives an offset. A date without a time of day cannot be read."""
    with suppress(pa.ArrowInvalid):
        if pc.all(pc.greater_equal(pc.binary_length(cells), len("2020-01-01 00:00"))).as_py():
            return cells.cast(pa.timestamp("us"))
    distinct = cells.dictionary_encode()
    return _spelled_times(distinct.dictionary, order).take(distinct.indices)


def _spelled_times(cells: pa.Array, order: DateOrder | None) -> pa.Array:
    parts = pc.extract_regex(pc.utf8_lower(words(cells)), _TIME)

    def number(name: str) -> NDArray[np.float64]:
        return numbers(pc.struct_field(parts, name)).fill_null(0).to_numpy()

    def reads(name: str, text: str) -> NDArray[np.bool_]:
        return pc.equal(pc.struct_field(parts, name), text).fill_null(False).to_numpy(zero_copy_only=False)

    named = pc.index_in(pc.struct_field(parts, "b"), pa.array(_MONTHS)).fill_null(-1).to_numpy() + 1
    a, b, c = (part.astype(np.int64) for part in (number("a"), number("b") + named, number("c")))
    year_first = a > 31
    # Nobody puts the month first in 31.01.2024.
    open_order = (c > 99) & (named == 0) & ~reads("mark", ".")
    if order is None and (unclear := open_order & (a != b) & (a <= 12) & (b <= 12) & (a * b > 0)).any():
        raise WakewatchError(
            f"the time {cells[int(unclear.argmax())].as_py()!r} could have the day or the month first. "
            "Say which with --date-order day-first or --date-order month-first."
        )
    month_first = (
        (c > 99) & (named == 0) & (order is DateOrder.MONTH_FIRST) if order else open_order & (b > 12)
    )
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months + (day - 1).astype("timedelta64[D]")
    exists = (year > 99) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)

    hour, pm = number("hour"), reads("half", "pm")
    hour = np.where(pm | reads("half", "am"), hour % 12 + 12 * pm, hour)
    zone_min = np.where(reads("sign", "-"), -1, 1) * (number("zone_hour") * 60 + number("zone_minute"))
    seconds = (hour * 60 + number("minute") - zone_min) * 60 + number("second")
    return pa.array(dates + np.round(seconds * 1e6).astype("timedelta64[us]"), mask=~exists)
