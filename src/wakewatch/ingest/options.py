"""Parses the options of `wakewatch ingest`, which give what a file does not state, such as its zone."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from wakewatch.errors import WakewatchError

FIELDS = (
    *("mmsi", "time", "date", "longitude", "latitude", "sog", "cog", "heading"),
    *("ship_type", "registry_type", "name", "call_sign", "imo"),
)
SCALED = ("position", "sog", "cog", "heading")
_SHORT_FIELDS = {"ts": "time", "lon": "longitude", "lat": "latitude"}


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class Columns:
    """The field in each column of a file with no header, or the header of some fields."""

    in_order: tuple[str, ...] = ()
    by_header: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    date_order: DateOrder | None = None
    time_zone: tzinfo | None = None
    columns: Columns = field(default_factory=Columns)
    # What to divide each of `SCALED` by, to get degrees or knots.
    scales: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError) as error:
            raise WakewatchError(f"{self.encoding!r} is not an encoding. Try utf-16 or cp1252.") from error


def parse_zone(text: str) -> tzinfo:
    """UTC, +08:00, UTC+8 or Asia/Shanghai."""
    if text.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?i)(?:utc|gmt)? ?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?", text):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise WakewatchError(f"{text!r} is not a time zone. Try UTC, +08:00 or Asia/Shanghai.") from error


def parse_columns(text: str) -> Columns:
    """`time,mmsi,-,lon,lat` or `mmsi=Ship,time=Seen`."""
    items = [item.strip().partition("=") for item in text.split(",")]
    fields = [_SHORT_FIELDS.get(name, name) for name in (item[0].strip().lower() for item in items)]
    named = [name for name in fields if name not in ("", "-")]
    for name in named:
        if name not in FIELDS:
            raise WakewatchError(f"--columns has no field {name!r}. Use {', '.join(FIELDS)}, or - to skip.")
        if named.count(name) > 1:
            raise WakewatchError(f"--columns names {name} twice.")
    if all(equals for _, equals, _ in items):
        return Columns(by_header={name: item[2] for name, item in zip(fields, items, strict=True)})
    if "=" in text:
        raise WakewatchError("--columns takes either every column's field in order, or FIELD=HEADER pairs.")
    return Columns(in_order=tuple(name if name in named else "" for name in fields))


def parse_scales(items: Iterable[str]) -> dict[str, float]:
    """`position=600000`, `sog=10`."""
    scales = {}
    for item in items:
        name, _, number = item.partition("=")
        divisor = float(number) if re.fullmatch(r"\d+(\.\d+)?([eE]\d)?", number) else 0
        if name not in SCALED or not 0 < divisor < math.inf:
            raise WakewatchError(
                f"--scale takes one of {', '.join(SCALED)} and the number to divide it by, "
                f"as in sog=10, not {item!r}."
            )
        scales[name] = divisor
    return scales
