"""Amounts in words."""

from datetime import timedelta


def duration(span: timedelta) -> str:
    """In the largest unit of which there are two or more."""
    seconds = max(span.total_seconds(), 0)
    units = {"days": 86400, "h": 3600, "min": 60}
    unit = next((name for name, size in units.items() if seconds >= 2 * size), "s")
    return f"{seconds / units.get(unit, 1):,.0f} {unit}"
