"""Draws the base of each map: a grid, a scale bar, the zones and the usual traffic from the lanes.

No coastline is drawn. The usual traffic shows where the water is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]
from shapely.plotting import patch_from_polygon

from wakewatch.models.ais.geometry import METRES_PER_DEGREE, wrap
from wakewatch.models.ais.lanes import CELL_M, Lanes
from wakewatch.models.ais.lines import clip_to_map
from wakewatch.models.ais.zones import Zone
from wakewatch.report import phrases
from wakewatch.report.pictures import INK, SEA, TRAFFIC, ZONE

MARGIN = 1.15
LEAST_HEIGHT_DEG = 2.5 / 60
GRID_MIN = 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200
LABEL_IN = 0.8  # the room that a latitude or longitude needs
SCALE_BARS_NM = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000
MOST_STROKES = 15_000  # more passages than this are drawn as dots
MOST_LABELLED_ZONES = 12
LEAST_LABELLED_SHARE = 1e-4  # of the chart. A letter would hide a smaller zone
ZONE_LOOK = {"facecolor": to_rgba(ZONE, 0.07), "edgecolor": ZONE, "linestyle": "--", "linewidth": 0.8}
TEXT_BOX = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
LABEL_LOOK: Any = {"bbox": TEXT_BOX, "fontweight": "bold", "ha": "center", "va": "center", "zorder": 6}


class Picture(NamedTuple):
    url: str
    zones: dict[str, Zone]  # by the letter that marks each


class Chart:
    """Shows at least the given points. Longitudes run on past the date line."""

    def __init__(self, lon: Any, lat: Any, width_in: float, height_in: float) -> None:
        self.figure = Figure((width_in, height_in))
        self.size_in = width_in - 0.36, height_in - 0.28
        box = 0.26 / width_in, 0.24 / height_in, self.size_in[0] / width_in, self.size_in[1] / height_in
        self.axes = self.figure.add_axes(box, facecolor=SEA)

        # The chart is cut open at the widest stretch of longitude that has no point.
        ordered = np.sort(np.asarray(lon, float))
        gaps = np.diff(ordered, append=ordered[0] + 360)
        spread = 360 - gaps.max()
        self.middle = float(ordered[(gaps.argmax() + 1) % len(gaps)] + spread / 2)
        middle_lat = float(np.min(lat) + np.max(lat)) / 2
        self.lon_scale = max(float(np.cos(np.radians(middle_lat))), 0.05)
        shape = self.size_in[0] / self.size_in[1]
        height = max(MARGIN * np.ptp(lat), MARGIN * spread * self.lon_scale / shape, LEAST_HEIGHT_DEG)
        width = height * shape / self.lon_scale
        self.west, self.east = self.middle - width / 2, self.middle + width / 2
        self.south, self.north = middle_lat - height / 2, middle_lat + height / 2
        self.axes.set(xlim=(self.west, self.east), ylim=(self.south, self.north))
        self._draw_grid()
        self._draw_scale_bar()

    def x(self, lon: Any) -> Any:
        """The same longitude, within 180° of the middle of the chart."""
        return self.middle + wrap(np.asarray(lon, float) - self.middle)

    def draw_traffic(self, lanes: Lanes, exclude_mmsi: int = 0) -> None:
        rows = np.flatnonzero((lanes.lat > self.south) & (lanes.lat < self.north) & lanes.in_smallest_cells)
        x = self.x(lanes.lon[rows])
        inside = (x > self.west) & (x < self.east) & (lanes.mmsi[rows] != exclude_mmsi)
        passages, x = lanes[rows[inside]], x[inside]
        look: dict[str, Any] = {"color": TRAFFIC, "rasterized": True, "zorder": 1}
        if len(passages) > MOST_STROKES:
            self.axes.plot(x, passages.lat, "o", markersize=0.6, markeredgewidth=0, alpha=0.2, **look)
            return
        resting = (passages.east == 0) & (passages.north == 0)
        self.axes.plot(x[resting], passages.lat[resting], "o", ms=2.6, markeredgewidth=0, alpha=0.45, **look)
        middles = np.column_stack([x, passages.lat])[~resting]
        headings = np.column_stack([passages.east / self.lon_scale, passages.north])[~resting]
        reach = headings * CELL_M[0] / 2 / METRES_PER_DEGREE
        strokes = list(np.stack([middles - reach, middles + reach], axis=1))
        alpha = float(np.clip(18 / np.sqrt(len(strokes) + 1), 0.25, 0.55))
        lines = LineCollection(strokes, linewidths=0.7, alpha=alpha, **look)
        self.axes.add_collection(lines, autolim=False)

    def draw_zones(self, zones: Sequence[Zone]) -> dict[str, Zone]:
        """Letters stand for the names, which the page sets in the reader's own fonts."""
        view = shapely.box(self.west, self.south, self.east, self.north)
        shown = []
        for zone in zones:
            pieces = [part for part in clip_to_map(zone.area, *view.bounds) if part.geom_type == "Polygon"]
            if not pieces:
                continue
            outlines = shapely.orient_polygons(shapely.simplify(pieces, (self.north - self.south) / 1000))
            self.axes.add_artist(patch_from_polygon(shapely.multipolygons(outlines), zorder=2, **ZONE_LOOK))
            if (largest := max(pieces, key=shapely.area)).area > LEAST_LABELLED_SHARE * view.area:
                shown.append((zone, largest))
        shown.sort(key=lambda each: -each[1].area)
        letters = {}
        for number, (zone, piece) in enumerate(shown[:MOST_LABELLED_ZONES]):
            letters[letter := chr(ord("A") + number)] = zone
            x, y = piece.representative_point().coords[0]
            self.axes.text(x, y, letter, color=ZONE, fontsize=10, **LABEL_LOOK)
        return letters

    def inches(self, lon: Any, lat: Any) -> Any:
        """From the lower left corner."""
        per_degree = self.size_in[1] / (self.north - self.south)
        return np.column_stack([(self.x(lon) - self.west) * self.lon_scale, lat - self.south]) * per_degree

    def _draw_grid(self) -> None:
        axes = self.axes
        for axis, low, high, inches, words in (
            (axes.xaxis, self.west, self.east, self.size_in[0], phrases.longitude),
            (axes.yaxis, max(self.south, -90), min(self.north, 90), self.size_in[1], phrases.latitude),
        ):
            label_deg = (high - low) * LABEL_IN / inches
            step = next((s for s in GRID_MIN if s >= 60 * label_deg), GRID_MIN[-1]) / 60
            ticks = step * np.arange(np.ceil((low + label_deg / 4) / step), (high - label_deg / 4) / step)
            axis.set_ticks(ticks, [words(tick, 0) for tick in ticks], fontsize=7)
        for label in axes.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")

    def _draw_scale_bar(self) -> None:
        width_nm = (self.east - self.west) * self.lon_scale * 60
        miles = max((n for n in SCALE_BARS_NM if n <= width_nm / 4), default=SCALE_BARS_NM[0])
        look = {"loc": "lower left", "pad": 0.4, "size_vertical": 0.005, "color": INK, "zorder": 6}
        bar = AnchoredSizeBar(self.axes.transAxes, miles / width_nm, f"{miles:g} NM", **look)
        bar.patch.set(alpha=0.75, linewidth=0)
        self.axes.add_artist(bar)
