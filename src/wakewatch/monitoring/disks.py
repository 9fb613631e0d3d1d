"""Measures the free space of the disks that wakewatch fills, and works out how many days it will last."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.config.source import OWN_POSITIONS
from wakewatch.store.problems import Problem, record_problems
from wakewatch.store.session import run

GB, DAY = 10**9, timedelta(days=1)
LEAST_FREE_BYTES = GB  # PostgreSQL's write-ahead log alone can grow by this much
# The growth of the first days is estimated from the feed: a stored report with its verdicts, or these alone.
BYTES_PER_STORED_REPORT, BYTES_PER_SCORED_REPORT = 200, 20
LEAST_MEASUREMENTS = 3


@dataclass(frozen=True)
class Disk:
    place: str
    size_bytes: int
    free_bytes: int


def watch_disks(connection: Connection, settings: Settings) -> None:
    now, details, minor = datetime.now(UTC), {}, []
    for disk in _measure(connection, settings):
        daily_bytes = _daily_growth(connection, settings, disk)
        days_left = disk.free_bytes / daily_bytes if daily_bytes > 0 else None
        run(connection, "health.note_disk", now=now, days_left=days_left, **vars(disk))
        text = f"{disk.place} has {disk.free_bytes / GB:,.1f} GB free"
        text += "." if days_left is None else f", enough for about {days_left:,.0f} days."
        if disk.free_bytes < max(LEAST_FREE_BYTES, settings.health.disk_days * daily_bytes):
            text += " Add space, or lower the settings under `retention` and run `wakewatch upkeep`."
        else:
            minor.append(disk.place)
        details[disk.place] = text
    if settings.database_url and not settings.health.database_gb:
        minor.append("server")
        details["server"] = "The database server's disk is not watched until health.database_gb is set."
    record_problems(connection, Problem.LOW_DISK, details, minor)


def _measure(connection: Connection, settings: Settings) -> Iterator[Disk]:
    """SQL cannot tell a server's free space, so the operator says how much the database may take."""
    home, devices = settings.home.expanduser().resolve(), set()
    for folder in home, home / "reports", home / "postgres":
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        if (device := existing.stat().st_dev) not in devices:
            devices.add(device)
            usage = shutil.disk_usage(existing)
            yield Disk(f"The disk of {folder}", usage.total, usage.free)
    if room_gb := settings.health.database_gb:
        used = run(connection, "health.database_size").scalar_one()
        yield Disk("The database's room", int(room_gb * GB), max(int(room_gb * GB) - used, 0))


def _daily_growth(connection: Connection, settings: Settings, disk: Disk) -> float:
    days = run(connection, "health.disk_days", **vars(disk)).all()
    if len(days) < LEAST_MEASUREMENTS:
        reports = run(connection, "health.daily_reports").scalar_one()
        stored = settings.source.positions == OWN_POSITIONS and not settings.source.url
        return reports * (BYTES_PER_STORED_REPORT if stored else BYTES_PER_SCORED_REPORT)
    day, free_bytes = np.array(days, float).T
    # One large load raises the mean but not the median, and retention's weekly removals lower only the mean.
    mean = (free_bytes[0] - free_bytes[-1]) / (day[-1] - day[0])
    return float(min(mean, np.median(-np.diff(free_bytes) / np.diff(day))))
