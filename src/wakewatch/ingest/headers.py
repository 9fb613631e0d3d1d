"""Finds which column holds which field, and in what unit and time zone, from a row of headers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from wakewatch.errors import WakewatchError
from wakewatch.ingest.layouts import COMMON, LAYOUTS, POSITION_HINTS, UNITS, Layout
from wakewatch.ingest.options import Columns, parse_zone

REQUIRED = ("mmsi", "time", "longitude", "latitude")
_ZONE = re.compile(
    r"(?:utc|gmt)(?: *[-+] *(?:1[0-4]|0?\d)(?::?[0-5]\d)?(?![.,]?\d)|(?![-+ ]*\d))|北京时间|beijing ?time"
)


class NotAisError(WakewatchError):
    """Nothing in a file looks like AIS."""


@dataclass(frozen=True)
class Header:
    layout: Layout
    names: Sequence[str]
    columns: Mapping[str, int]
    # The time zone and the divisors that the provider or the headers state.
    zone: tzinfo | None = None
    scales: Mapping[str, float] = field(default_factory=dict)
    conflicts: Sequence[str] = ()

    @property
    def types_only(self) -> bool:
        """Whether the table is a list of ship types, with no positions."""
        fields = self.columns.keys()
        return (
            "mmsi" in fields
            and not fields.isdisjoint({"ship_type", "registry_type"})
            and fields.isdisjoint({"longitude", "latitude", "sog", "cog", "heading"})
            and not any(re.search(POSITION_HINTS, _key(name)) for name in self.names)
        )

    @property
    def missing(self) -> list[str]:
        return [] if self.types_only else [name for name in REQUIRED if name not in self.columns]


def match_header(names: Sequence[str], given: Columns) -> Header:
    """Matches `names` to fields. If the result has any field `missing`, the row was not a header."""
    keys = [_key(name) for name in names]
    layout = next(each for each in LAYOUTS if each.required_headers <= set(keys))
    wanted = {name: _key(header) for name, header in given.by_header.items() if header}
    columns = {name: keys.index(key) for name, key in wanted.items() if key in keys}
    scales: dict[str, float] = dict.fromkeys(UNITS if layout.standard_units else (), 1.0)
    conflicts = []
    for name, headers in layout.headers.items():
        texts = [_without_zone(each) for each in names] if name in ("time", "date") else keys
        free = {number: text for number, text in enumerate(texts) if number not in columns.values()}
        if name in given.by_header:
            free = {columns[name]: texts[columns[name]]} if name in columns else {}
        if found := _find(name, headers, free):
            first, *others = found
            columns[name] = first
            scales |= {name: scale} if (scale := found[first]) else {}
            conflicts += [
                f"the columns {names[first]!r} and {names[other]!r} both hold the {name}. "
                f"Remove one, or choose with --columns '{name}={names[first].strip()}'."
                for other in others
            ]
    if "time" not in columns and "date" in columns and "longitude" in columns:
        columns["time"] = columns.pop("date")
    stated = _stated_zone([names[columns[name]] for name in ("time", "date") if name in columns])
    zone = stated or (UTC if layout.standard_units else None)
    return Header(layout, names, columns, zone, scales, conflicts)


def given_header(given: Columns) -> Header:
    """The header that --columns gives to a file that has none."""
    names = [f"column {number + 1}" for number in range(len(given.in_order))]
    header = Header(COMMON, names, {name: number for number, name in enumerate(given.in_order) if name})
    if header.missing:
        raise WakewatchError(f"--columns must also name {', '.join(header.missing)}.")
    return header


def check_header(header: Header, given: Columns, where: str = "in it") -> Header:
    """Refuses one that lacks a field, has two columns for one, or lacks a column that --columns names."""
    if header.missing:
        raise NotAisError(
            f"no header {where} has a column for {', '.join(header.missing)}. Name the columns with "
            "--columns: as in mmsi=Ship,time=Seen, or with no header as in time,mmsi,-,longitude,latitude."
        )
    if header.conflicts:
        raise WakewatchError(header.conflicts[0])
    for name, wanted in given.by_header.items():
        if wanted and name not in header.columns:
            raise WakewatchError(f"it has no column {wanted!r}, which --columns gives for {name}.")
    return header


def _find(name: str, headers: str, keys: Mapping[int, str]) -> dict[int, float | None]:
    """The columns with the field's most specific headers, each with its divisor if it states one."""
    # A header may be followed by its translation, or by a unit.
    endings: dict[str, float | None] = dict.fromkeys(["", *headers.replace("|", " ").split()])
    endings |= {unit: scale for scale, units in UNITS.get(name, {}).items() for unit in units.split()}
    for tier in headers.split("|"):
        found = {
            number: endings[key.removeprefix(start)]
            for number, key in keys.items()
            for start in tier.split()
            if key.startswith(start) and key.removeprefix(start) in endings
        }
        if found:
            return found
    return {}


def _stated_zone(names: Sequence[str]) -> tzinfo | None:
    if stated := _ZONE.search(_folded(", ".join(names))):
        return parse_zone(stated[0].replace(" ", "") if stated[0].startswith(("utc", "gmt")) else "+08:00")
    return None


def _without_zone(name: str) -> str:
    """A column called only UTC holds the time."""
    return _key(_ZONE.sub("", _folded(name))) or ("time" if _key(name) else "")


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", _folded(name).replace("\N{MULTIPLICATION SIGN}", "x").replace("*1", "x1"))


def _folded(name: str) -> str:
    return re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", name).casefold())
