"""Formats times, positions and kinds of alert for the report, in the form that officers use."""

from datetime import datetime
from zoneinfo import ZoneInfo

KINDS = {
    "position": "Unusual position",
    "course": "Unusual course",
    "speed": "Unusual speed",
    "imitation": "Suspected disguised fishing vessel",
    "speed_limit": "Over the speed limit",
    "no_entry": "In a no-entry area",
    "closure_fishing": "Fishing in a closure",
    "type_change": "Changed its declared type",
    "shared_mmsi": "One MMSI on two hulls",
    "dark": "Went dark",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(start: datetime, end: datetime, time_zone: ZoneInfo, year: bool = True) -> str:
    start, end = start.astimezone(time_zone), end.astimezone(time_zone)
    form = "%b %Y %H:%M" if year else "%b %H:%M"
    first, last = f"{start.day} {start:{form}}", f"{end.day} {end:{form}}"
    if first == last:
        return first
    return f"{first} to {f'{end:%H:%M}' if end.date() == start.date() else last}"


def latitude(degrees: float, decimals: int = 2) -> str:
    return _degrees_and_minutes(degrees, decimals) + "NS"[int(degrees < 0)]


def longitude(degrees: float, decimals: int = 2) -> str:
    degrees = (degrees + 180) % 360 - 180  # a map's longitudes run on past the date line
    return _degrees_and_minutes(degrees, decimals) + "EW"[int(degrees < 0)]


def _degrees_and_minutes(degrees: float, decimals: int) -> str:
    whole, minutes = divmod(round(abs(degrees) * 60, decimals), 60)
    return f"{whole:.0f}°{minutes:0{2 + decimals + bool(decimals)}.{decimals}f}\N{PRIME}"
