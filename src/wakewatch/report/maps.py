"""The overview of a period's alerts, and each top alert's track over the usual traffic."""

from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_S, offset_m
from wakewatch.models.ais.tracks import (
    CLOCK_ERROR_S,
    FIX_ERROR_M,
    MAX_GAP_S,
    SPEED_FACTOR,
    SPEED_MARGIN_KN,
    UNREPORTED_SPEED_KN,
    Reports,
)
from wakewatch.models.ais.zones import Zone
from wakewatch.report.chart import BACKING, Chart, Picture
from wakewatch.report.contents import Alert, Exhibit, Scenery
from wakewatch.report.pictures import EPISODE, INK, as_address

FRAMED_S = 20 * 60  # of the track on either side of the episode
STRAY_SHARE = 0.01  # of the usual traffic at each edge, which may fall outside the overview
BADGE_IN = 0.23
ARROW_EVERY_IN = 0.8
# Where a number may stand from its alert, nearest first.
OFFSETS_IN = np.array(
    [
        (r * np.cos(a), r * np.sin(a))
        for r in (0.22, 0.42, 0.62, 0.82)
        for a in np.radians(range(-30, 330, 30))
    ]
)


def overview(alerts: list[Alert], scenery: Scenery) -> Picture | None:
    standing = [alert for alert in alerts if alert.stands]
    lon, lat = np.array([a.longitude for a in standing]), np.array([a.latitude for a in standing])
    framed = [(lon, lat)]
    if lanes := scenery.lanes:
        sample = lanes[:: len(lanes) // 5000 + 1]
        middle = np.angle(np.exp(1j * np.radians(sample.lon)).sum(), deg=True)
        usual = np.ones(len(sample), bool)
        for values in (sample.lon - middle + 180) % 360, sample.lat:
            low, high = np.quantile(values, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
            usual &= (values >= low) & (values <= high)
        framed.append((sample.lon[usual], sample.lat[usual]))
    elif not standing:
        return None
    all_lon, all_lat = np.concatenate(framed, axis=1)
    chart = Chart(all_lon, all_lat, 5.0, 4.5)
    if lanes:
        chart.draw_traffic(lanes)
    zones = chart.draw_zones(scenery.zones)
    top = len(scenery.exhibits)
    dot: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.5, "zorder": 4}
    chart.axes.plot(chart.x(lon[top:]), lat[top:], "o", color=INK, markersize=3.4, **dot)
    chart.axes.plot(chart.x(lon[:top]), lat[:top], "o", color=EPISODE, markersize=5.5, **dot)
    _number(chart, lon[:top], lat[:top])
    return Picture(as_address(chart.figure), zones)


def _number(chart: Chart, lon: Any, lat: Any) -> None:
    """Each number takes the nearest place that is free, so that alerts in one harbour can be told apart."""
    taken = points = chart.inches(lon, lat)
    for number, point in enumerate(points):
        places = point + OFFSETS_IN
        room = np.linalg.norm(places[:, None] - taken, axis=2).min(axis=1).clip(max=BADGE_IN * 0.95)
        room[((places < BADGE_IN / 2) | (places > np.array(chart.size_in) - BADGE_IN / 2)).any(axis=1)] = 0
        taken = np.vstack([taken, places[best := room.round(3).argmax()]])
        chart.axes.annotate(
            str(number + 1),
            (chart.x(lon[number]), lat[number]),
            OFFSETS_IN[best] * 72,
            textcoords="offset points",
            bbox={"boxstyle": f"circle,pad={0.3 if number < 9 else 0.15}", "fc": EPISODE, "ec": "white"},
            arrowprops={"arrowstyle": "-", "color": EPISODE, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0},
            color="white",
            fontweight="bold",
            fontsize=7.5,
            ha="center",
            va="center",
            zorder=7,
        )


def track_map(exhibit: Exhibit, zones: list[Zone], time_zone: ZoneInfo) -> Picture:
    alert, reports = exhibit.alert, exhibit.reports
    start, end = alert.started_at.timestamp(), alert.ended_at.timestamp()
    time_s, lon, lat = (reports.time_s, reports.lon, reports.lat) if reports else np.empty((3, 0))
    framed = (time_s >= start - FRAMED_S) & (time_s <= end + FRAMED_S)
    chart = Chart(np.append(lon[framed], alert.longitude), np.append(lat[framed], alert.latitude), 4.4, 3.3)
    if exhibit.lanes:
        chart.draw_traffic(exhibit.lanes, alert.mmsi)
    letters = chart.draw_zones(zones)
    axes, x = chart.axes, chart.x(lon)
    during = (time_s >= start) & (time_s <= end)
    breaks = _breaks(reports) if reports else np.zeros(0, int)
    for rows, colour, width in (np.ones_like(during), INK, 1.1), (during, EPISODE, 2.0):
        line = (np.insert(np.where(rows, values, np.nan), breaks, np.nan) for values in (x, lat))
        axes.plot(*line, ".-", color=colour, linewidth=width, markersize=1.6 * width, zorder=4)
    hops = (np.column_stack([v[breaks - 1], v[breaks], breaks * np.nan]).ravel() for v in (x, lat))
    axes.plot(*hops, ":", color=INK, linewidth=1, zorder=3)
    _arrows(chart, lon, lat, during, breaks)
    key = float(chart.x(alert.longitude)), alert.latitude
    axes.plot(*key, "o", markersize=11, markerfacecolor="none", markeredgecolor=INK, zorder=6)
    offsets = OFFSETS_IN[:12] * [1.7, 1]  # a time is wider than high
    places = chart.inches(alert.longitude, alert.latitude) + offsets
    room = np.linalg.norm(places[:, None] - chart.inches(lon, lat), axis=2).min(axis=1, initial=1)
    axes.annotate(
        f"{alert.key_at.astimezone(time_zone):%H:%M}",
        key,
        offsets[room.argmax()] * 72,
        textcoords="offset points",
        bbox=BACKING,
        fontweight="bold",
        ha="center",
        va="center",
        zorder=6,
    )
    return Picture(as_address(chart.figure), letters)


def _breaks(reports: Reports) -> Any:
    """The reports that follow a silence or an impossible jump. The vessel was not seen to sail there."""
    seconds = np.diff(reports.time_s)
    hop_m = np.hypot(*offset_m(reports.lon[:-1], reports.lat[:-1], reports.lon[1:], reports.lat[1:]))
    speed_kn = np.nan_to_num(np.fmax(reports.sog[:-1], reports.sog[1:]), nan=UNREPORTED_SPEED_KN)
    reach_m = (SPEED_FACTOR * speed_kn + SPEED_MARGIN_KN) * KNOT_M_S * (seconds + CLOCK_ERROR_S) + FIX_ERROR_M
    return np.flatnonzero((seconds > MAX_GAP_S) | (hop_m > reach_m)) + 1


def _arrows(chart: Chart, lon: Any, lat: Any, during: Any, breaks: Any) -> None:
    """Arrowheads along the track, wherever it has moved on visibly."""
    points, last = chart.inches(lon, lat), None
    for row in np.flatnonzero(((points > 0) & (points < chart.size_in)).all(axis=1)):
        if last is None or row in breaks:
            last = points[row]
        elif np.linalg.norm(points[row] - last) > ARROW_EVERY_IN:
            last = points[row]
            east, north = last - points[row - 1]
            chart.axes.plot(
                chart.x(lon[row]),
                lat[row],
                marker=_arrowhead(np.arctan2(north, east)),
                markersize=9,
                markeredgewidth=0,
                color=EPISODE if during[row] else INK,
                zorder=5,
            )


def _arrowhead(angle: float) -> Any:
    corners = np.array([1, -0.8 + 0.6j, -0.4, -0.8 - 0.6j, 1]) * np.exp(1j * angle)
    return np.column_stack([corners.real, corners.imag])
