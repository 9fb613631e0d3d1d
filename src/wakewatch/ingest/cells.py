"""Converts Arrow columns, of text or typed, to numbers and names, as people and spreadsheets write them.

A cell that cannot be read becomes null, where Arrow's own cast would fail for the whole column.
"""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^\d{1,3}([,. ']\d{3})+$"
# A spreadsheet shortens 367752440 to 3.68E+08, which is another ship.
ROUNDED = r"^\d([.,]\d{0,7})?[eE]"
_ANGLE = (
    r"^(?P<before>[nsew]|[东西]经|[南北]纬|-)? ?(?P<degrees>\d{1,3}(?:\.\d+)?)"
    r"(?:(?: ?[°o度] ?|[ :-])(?:(?P<minutes>[0-5]?\d(?:\.\d+)?)"
    r"(?:(?: ?['\x{2032}\x{2019}分] ?|[ :-])"
    r"(?:(?P<seconds>[0-5]?\d(?:\.\d+)?)[\"'\x{2032}\x{201d}秒]*)?)?)?)?"
    r" ?(?P<after>[nsew])?$"
)
# A minus sign at the end, minutes after a fraction, or bare numbers such as "121 500".
_NO_ANGLE = r"- ?[nsew]?$|\.\d+\D+\d|^-?[\d. -]+$"
# What spreadsheets, databases and pandas write for "no value".
EMPTY_CELLS = ["", "NULL", "null", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", r"\N"]


def words(cells: pa.Array) -> pa.Array:
    """Text in one Unicode form, without control characters or outer spaces. Null if nothing is left."""
    distinct = cells.cast(pa.string()).dictionary_encode()
    text = pc.replace_substring_regex(pc.utf8_normalize(distinct.dictionary, "NFKC"), r"[\p{Cc}\s]+", " ")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text).take(distinct.indices)


def numbers(cells: pa.Array) -> pa.Array:
    """Floats. Only for quantities under 1,000, where a comma can only be a decimal mark."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64(), safe=False)
    text = pc.replace_substring(pc.replace_substring(words(cells), ",", "."), "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


def codes(cells: pa.Array) -> pa.Array:
    """Whole numbers, also when written as 95.0 or 367,752,440."""
    if not is_text(cells):
        values = numbers(cells)
        return pc.if_else(pc.equal(values, pc.floor(values)), values, None)
    distinct = cells.dictionary_encode()
    text = words(distinct.dictionary)
    ungrouped = pc.replace_substring_regex(text, r"\D", "")
    grouped = pc.and_not(
        pc.match_substring_regex(text, _GROUPED), pc.match_substring_regex(text, r"^\d+[.,]000$")
    )
    values = numbers(pc.if_else(grouped, ungrouped, text))
    rounded = pc.and_(pc.match_substring_regex(text, ROUNDED), pc.greater(values, 1e6))
    return codes(pc.if_else(rounded, None, values)).take(distinct.indices)


def imo_numbers(cells: pa.Array) -> pa.Array:
    """IMO9043897 as 9043897."""
    if not is_text(cells):
        return codes(cells)
    distinct = cells.dictionary_encode()
    return codes(pc.replace_substring_regex(distinct.dictionary, r"(?i)^\s*imo", "")).take(distinct.indices)


def degrees(cells: pa.Array, field: str) -> pa.Array:
    """Coordinates, also as 74.25W or 121°29.92'E. `field` is "longitude" or "latitude"."""
    plain = numbers(cells)
    if plain.null_count == cells.null_count:
        return plain
    text = pc.replace_substring(pc.utf8_lower(words(cells)), ",", ".")
    parts = pc.extract_regex(pc.if_else(matches(text, _NO_ANGLE), None, text), _ANGLE)
    side = pc.binary_join_element_wise(pc.struct_field(parts, "before"), pc.struct_field(parts, "after"), "")
    positive, negative = ("e|东经|", "w|西经|-") if field == "longitude" else ("n|北纬|", "s|南纬|-")
    sign = 1.0 * matches(side, f"^({positive})$") - matches(side, f"^({negative})$")
    whole, minutes, seconds = group_numbers(parts, "degrees", "minutes", "seconds")
    angle = whole + minutes / 60 + seconds / 3600
    return pc.coalesce(plain, pa.array(sign * angle, mask=sign == 0))


def group_numbers(parts: pa.Array, *groups: str) -> list[NDArray[np.float64]]:
    """The named groups of an `extract_regex` result as numbers, with 0 where one is absent."""
    texts = (pc.struct_field(parts, group) for group in groups)
    return [numbers(pc.if_else(pc.equal(text, ""), None, text)).fill_null(0).to_numpy() for text in texts]


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return mask(pc.match_substring_regex(cells, pattern))


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    """Null counts as false."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
