"""Draws the report's maps: an overview of the alerts, and each top alert's track over the usual traffic."""

from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from wakewatch.models.ais.geometry import offset_m, wrap
from wakewatch.models.ais.tracks import MAX_GAP_S, UNREPORTED_SPEED_KN, Reports, longest_hop_m
from wakewatch.models.ais.zones import Zone
from wakewatch.report.chart import LABEL_LOOK, Chart, Picture
from wakewatch.report.contents import Alert, Illustrations, TopAlert
from wakewatch.report.pictures import EPISODE, INK, data_url

FRAMED_S = 20 * 60  # of the track on either side of the episode
STRAY_SHARE = 0.01  # of the usual traffic at each edge, which may fall outside the overview
BADGE_IN = 0.23
ARROW_EVERY_IN = 0.8
# An arrow of this length and width is all head.
ARROWHEAD: Any = {"units": "inches", "scale": 8, "width": 0.026, "pivot": "middle", "zorder": 5}
ANGLES = np.radians(range(-30, 330, 30))
RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
OFFSETS_IN = np.vstack([r * RING for r in (0.22, 0.42, 0.62, 0.82)])  # of a label, nearest first
POINTS_PER_INCH = 72


def overview(alerts: list[Alert], illustrations: Illustrations) -> Picture | None:
    active = [alert for alert in alerts if alert.is_active]
    lon, lat = np.array([a.longitude for a in active]), np.array([a.latitude for a in active])
    framed = [(lon, lat)]
    if lanes := illustrations.lanes:
        sample = lanes[:: len(lanes) // 5000 + 1]
        middle = np.angle(np.exp(1j * np.radians(sample.lon)).sum(), deg=True)  # the circular mean
        usual = np.ones(len(sample), bool)
        for values in wrap(sample.lon - middle), sample.lat:
            low, high = np.quantile(values, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
            usual &= (values >= low) & (values <= high)
        framed.append((sample.lon[usual], sample.lat[usual]))
    elif not active:
        return None
    all_lon, all_lat = np.concatenate(framed, axis=1)
    chart = Chart(all_lon, all_lat, 5.0, 4.5)
    if lanes:
        chart.draw_traffic(lanes)
    zones = chart.draw_zones(illustrations.zones)
    top = len(illustrations.top_alerts)
    dot: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.5, "zorder": 4}
    chart.axes.plot(chart.x(lon[top:]), lat[top:], "o", color=INK, markersize=3.4, **dot)
    chart.axes.plot(chart.x(lon[:top]), lat[:top], "o", color=EPISODE, markersize=5.5, **dot)
    _draw_numbers(chart, lon[:top], lat[:top])
    return Picture(data_url(chart.figure), zones)


def _draw_numbers(chart: Chart, lon: Any, lat: Any) -> None:
    """Each number takes the nearest place that is free, so that alerts in one harbour can be told apart."""
    taken = points = chart.inches(lon, lat)
    for number, point in enumerate(points):
        places = point + OFFSETS_IN
        room = np.linalg.norm(places[:, None] - taken, axis=2).min(axis=1).clip(max=BADGE_IN * 0.95)
        room[((places < BADGE_IN / 2) | (places > np.array(chart.size_in) - BADGE_IN / 2)).any(axis=1)] = 0
        taken = np.vstack([taken, places[best := room.round(3).argmax()]])
        badge = {"boxstyle": f"circle,pad={0.3 if number < 9 else 0.15}", "fc": EPISODE, "ec": "white"}
        line = {"arrowstyle": "-", "color": EPISODE, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0}
        look = {"bbox": badge, "arrowprops": line, "color": "white", "fontsize": 7.5, "zorder": 7}
        _label(chart, str(number + 1), lon[number], lat[number], OFFSETS_IN[best], **look)


def _label(chart: Chart, text: str, lon: float, lat: float, offset_in: Any, **look: Any) -> None:
    point, offset = (float(chart.x(lon)), lat), offset_in * POINTS_PER_INCH
    chart.axes.annotate(text, point, offset, textcoords="offset points", **LABEL_LOOK | look)


def track_map(top_alert: TopAlert, zones: list[Zone], time_zone: ZoneInfo) -> Picture:
    alert, reports = top_alert.alert, top_alert.reports
    start, end = alert.started_at.timestamp(), alert.ended_at.timestamp()
    time_s, lon, lat = (reports.time_s, reports.lon, reports.lat) if reports else np.empty((3, 0))
    framed = (time_s >= start - FRAMED_S) & (time_s <= end + FRAMED_S)
    chart = Chart(np.append(lon[framed], alert.longitude), np.append(lat[framed], alert.latitude), 4.4, 3.3)
    if top_alert.lanes:
        chart.draw_traffic(top_alert.lanes, alert.mmsi)
    letters = chart.draw_zones(zones)
    axes, x = chart.axes, chart.x(lon)
    during = (time_s >= start) & (time_s <= end)
    breaks = _breaks(reports) if reports else np.zeros(0, int)
    for rows, colour, width in (np.ones_like(during), INK, 1.1), (during, EPISODE, 2.0):
        line = (np.insert(np.where(rows, values, np.nan), breaks, np.nan) for values in (x, lat))
        axes.plot(*line, ".-", color=colour, linewidth=width, markersize=1.6 * width, zorder=4)
    hops = (np.column_stack([v[breaks - 1], v[breaks], breaks * np.nan]).ravel() for v in (x, lat))
    axes.plot(*hops, ":", color=INK, linewidth=1, zorder=3)
    _draw_arrows(chart, lon, lat, during, breaks)
    key = float(chart.x(alert.longitude)), alert.latitude
    axes.plot(*key, "o", markersize=11, markerfacecolor="none", markeredgecolor=INK, zorder=6)
    offsets = OFFSETS_IN[: len(RING)] * [1.7, 1]  # a time is wider than high
    places = chart.inches(alert.longitude, alert.latitude) + offsets
    room = np.linalg.norm(places[:, None] - chart.inches(lon, lat), axis=2).min(axis=1, initial=1)
    _label(chart, f"{alert.key_at.astimezone(time_zone):%H:%M}", *key, offsets[room.argmax()])
    return Picture(data_url(chart.figure), letters)


def _breaks(reports: Reports) -> Any:
    """The reports that follow a silence or an impossible jump. The vessel was not seen to sail there."""
    seconds = np.diff(reports.time_s)
    hop_m = np.hypot(*offset_m(reports.lon[:-1], reports.lat[:-1], reports.lon[1:], reports.lat[1:]))
    speed_kn = np.nan_to_num(np.fmax(reports.sog[:-1], reports.sog[1:]), nan=UNREPORTED_SPEED_KN)
    return np.flatnonzero((seconds > MAX_GAP_S) | (hop_m > longest_hop_m(speed_kn, seconds))) + 1


def _draw_arrows(chart: Chart, lon: Any, lat: Any, during: Any, breaks: Any) -> None:
    """Arrowheads along the track, wherever it has moved on visibly."""
    points, last, rows = chart.inches(lon, lat), None, []
    for row in np.flatnonzero(((points > 0) & (points < chart.size_in)).all(axis=1)):
        if last is None or row in breaks:
            last = points[row]
        elif np.linalg.norm(points[row] - last) > ARROW_EVERY_IN:
            last = points[row]
            rows.append(row)
    east, north = np.diff(points, axis=0, prepend=points[:1])[rows].T
    directions = np.array([east, north]) / np.hypot(east, north)
    colours = np.where(during[rows], EPISODE, INK)
    chart.axes.quiver(chart.x(lon[rows]), lat[rows], *directions, color=colours, **ARROWHEAD)
