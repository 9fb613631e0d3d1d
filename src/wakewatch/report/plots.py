"""Draws the report's plots against time: a vessel's speed and course, and the reports in each hour."""

from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from wakewatch.models.ais.lanes import Lanes, Usual
from wakewatch.models.ais.tracks import MAX_GAP_S, Reports, build_tracks
from wakewatch.models.anomaly.reasons import ENOUGH_PASSAGES
from wakewatch.report.contents import Contents, TopAlert
from wakewatch.report.coverage import Fault
from wakewatch.report.pictures import CAUTION, EPISODE, INK, MUTED, TRAFFIC, data_url

DAY_S = 86400  # matplotlib counts days since 1970
SHOWN_S = 40 * 60  # on either side of the episode
STEERAGE_KN = 0.5  # below it, course is noise
ROUND_TICKS: Any = {"nbins": 4, "integer": True, "steps": [1, 2, 5, 10]}


def motion_plot(top_alert: TopAlert, time_zone: ZoneInfo) -> str | None:
    alert, reports = top_alert.alert, top_alert.reports
    if not reports:
        return None
    start, end = alert.started_at.timestamp(), alert.ended_at.timestamp()
    since, until = max(start - SHOWN_S, reports.time_s[0]), min(end + SHOWN_S, reports.time_s[-1])
    if alert.kind == "dark":  # the time without reports is what this alert is about
        until = max(until, end)
    if not (reports := reports[(reports.time_s >= since) & (reports.time_s <= until)]):
        return None
    figure = Figure((4.4, 3.3))
    speed, course = figure.add_axes((0.09, 0.57, 0.88, 0.36)), figure.add_axes((0.09, 0.075, 0.88, 0.36))
    days, gaps = reports.time_s / DAY_S, np.flatnonzero(np.diff(reports.time_s) > MAX_GAP_S) + 1
    line = np.insert(days, gaps, np.nan), np.insert(reports.sog, gaps, np.nan)
    speed.plot(*line, ".-", color=INK, linewidth=1.1, markersize=2.2, zorder=3)
    if top_alert.lanes:
        speed.plot(*_usual_speed(reports, top_alert.lanes), "--", color=TRAFFIC, linewidth=1.3)
    speed.set_ylim(0, max(speed.get_ylim()[1] * 1.08, 5))
    speed.locator_params("y", **ROUND_TICKS)
    slow = reports.sog < STEERAGE_KN
    # The axis begins at the course that the vessel steered least, so that a steady course is one line.
    cut = min(range(0, 360, 90), key=lambda at: np.sum((reports.cog[~slow] - at + 30) % 360 < 60))
    degrees = (reports.cog - cut) % 360
    course.plot(days[~slow], degrees[~slow], ".", color=INK, markersize=3, zorder=3)
    course.plot(days[slow], degrees[slow], ".", color=MUTED, markersize=2, alpha=0.4)
    course.set_ylim(-12, 372)
    course.set_yticks(range(0, 361, 90), [f"{(cut + tick) % 360:03}°" for tick in range(0, 361, 90)])
    for axes, title, values in (speed, "Speed, knots", reports.sog), (course, "Course", reports.cog):
        _time_axis(axes, since, until, time_zone, title + " (not reported)" * bool(np.isnan(values).all()))
        axes.axvspan(start / DAY_S, end / DAY_S, color=EPISODE, alpha=0.13, linewidth=0)
        axes.axvline(alert.key_at.timestamp() / DAY_S, color=EPISODE, linewidth=0.8)
    return data_url(figure)


def _usual_speed(reports: Reports, lanes: Lanes) -> tuple[Any, Any]:
    """Of other vessels round each step, in the smallest cells that hold enough of them."""
    steps = build_tracks(reports)
    usual = lanes.near(steps).usual
    enough = usual[:, :, Usual.MOVING] >= ENOUGH_PASSAGES
    speed_kn = np.expm1(usual[np.arange(len(steps)), enough.argmax(axis=1), Usual.LOG_SPEED])
    return steps.minute * 60.0 / DAY_S, np.where(enough.any(axis=1) & ~steps.first, speed_kn, np.nan)


def feed_plot(contents: Contents) -> str:
    figure, hours, period = Figure((9.2, 1.6)), contents.coverage.hours, contents.period
    for left, title, values in (
        (0.06, "Reports an hour", [hour.reports for hour in hours]),
        (0.56, "Vessels under way", [hour.vessels_under_way for hour in hours]),
    ):
        axes = figure.add_axes((left, 0.16, 0.42, 0.68))
        edges = np.array([hour.start.timestamp() for hour in hours])[:, None] + [150, 150, 3450, 3450]
        # All bars as one outline, since `bar` makes an object of each of a year's hours.
        axes.fill_between(edges.ravel() / DAY_S, np.outer(values, [0, 1, 1, 0]).ravel(), color=TRAFFIC, lw=0)
        for fault, gaps in contents.coverage.gaps.items():
            spans = [(g.since.timestamp() / DAY_S, (g.until - g.since).total_seconds() / DAY_S) for g in gaps]
            colour = EPISODE if fault is Fault.SILENT else CAUTION
            axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=colour, alpha=0.25)
        axes.set_ylim(0, max(*values, 1) * 1.1)
        axes.locator_params("y", **ROUND_TICKS)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        _time_axis(axes, period.since.timestamp(), period.until.timestamp(), contents.time_zone, title)
    return data_url(figure)


def _time_axis(axes: Axes, since_s: float, until_s: float, time_zone: ZoneInfo, title: str) -> None:
    locator = AutoDateLocator(time_zone, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    formatter = ConciseDateFormatter(locator, time_zone, show_offset=False)  # type: ignore[no-untyped-call]
    formatter.zero_formats[3] = "%d %b"
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    axes.set_xlim(since_s / DAY_S, max(until_s, since_s + 600) / DAY_S)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=7)
    axes.set_title(title, loc="left", y=1, pad=4, fontsize=8, fontweight="bold")
