"""A sea chart with no coastline: the usual traffic shows where the water is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
import shapely.affinity
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from wakewatch.models.ais.geometry import METRES_PER_DEGREE
from wakewatch.models.ais.lanes import CELL_M, Lanes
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
BACKING = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "linewidth": 0}


class Picture(NamedTuple):
    address: str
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
        self.squeeze = max(float(np.cos(np.radians(middle_lat))), 0.05)
        shape = self.size_in[0] / self.size_in[1]
        height = max(MARGIN * np.ptp(lat), MARGIN * spread * self.squeeze / shape, LEAST_HEIGHT_DEG)
        width = height * shape / self.squeeze
        self.west, self.east = self.middle - width / 2, self.middle + width / 2
        self.south, self.north = middle_lat - height / 2, middle_lat + height / 2
        self.axes.set(xlim=(self.west, self.east), ylim=(self.south, self.north))
        self._graticule()
        self._scale_bar()

    def x(self, lon: Any) -> Any:
        return self.middle + (np.asarray(lon, float) - self.middle + 180) % 360 - 180

    def draw_traffic(self, lanes: Lanes, without_mmsi: int = 0) -> None:
        rows = np.flatnonzero((lanes.lat > self.south) & (lanes.lat < self.north) & (lanes.cell >> 40 == 0))
        x = self.x(lanes.lon[rows])
        inside = (x > self.west) & (x < self.east) & (lanes.mmsi[rows] != without_mmsi)
        passages, x = lanes[rows[inside]], x[inside]
        dots: dict[str, Any] = {"color": TRAFFIC, "markeredgewidth": 0, "rasterized": True, "zorder": 1}
        if len(passages) > MOST_STROKES:
            self.axes.plot(x, passages.lat, "o", markersize=0.6, alpha=0.2, **dots)
            return
        resting = (passages.east == 0) & (passages.north == 0)
        self.axes.plot(x[resting], passages.lat[resting], "o", markersize=2.6, alpha=0.45, **dots)
        middles = np.column_stack([x, passages.lat])[~resting]
        headings = np.column_stack([passages.east / self.squeeze, passages.north])[~resting]
        reach = headings * CELL_M[0] / 2 / METRES_PER_DEGREE
        strokes = list(np.stack([middles - reach, middles + reach], axis=1))
        alpha = float(np.clip(18 / np.sqrt(len(strokes) + 1), 0.25, 0.55))
        lines = LineCollection(
            strokes, colors=TRAFFIC, linewidths=0.7, alpha=alpha, rasterized=True, zorder=1
        )
        self.axes.add_collection(lines, autolim=False)

    def draw_zones(self, zones: Sequence[Zone]) -> dict[str, Zone]:
        """Letters stand for the names, which the page sets in the reader's own fonts."""
        view = shapely.box(self.west, self.south, self.east, self.north)
        shown = []
        for zone in zones:
            copies = (shapely.affinity.translate(zone.area, shift) for shift in (-360, 0, 360))
            parts = [shapely.clip_by_rect(copy, *view.bounds) for copy in copies]
            pieces = [p for p in shapely.get_parts(parts) if p.geom_type == "Polygon" and not p.is_empty]
            if not pieces:
                continue
            outlines = shapely.orient_polygons(shapely.simplify(pieces, (self.north - self.south) / 1000))
            rings = [Path(np.array(ring.coords), closed=True) for ring in shapely.get_rings(outlines)]
            look: dict[str, Any] = {"facecolor": to_rgba(ZONE, 0.07), "edgecolor": ZONE, "linestyle": "--"}
            self.axes.add_artist(PathPatch(Path.make_compound_path(*rings), linewidth=0.8, zorder=2, **look))
            shown.append((zone, max(pieces, key=shapely.area)))
        shown = [(zone, piece) for zone, piece in shown if piece.area > LEAST_LABELLED_SHARE * view.area]
        shown.sort(key=lambda each: -each[1].area)
        letters = {}
        for number, (zone, piece) in enumerate(shown[:MOST_LABELLED_ZONES]):
            letters[letter := chr(ord("A") + number)] = zone
            spot = piece.representative_point()
            self.write(spot.x, spot.y, letter, color=ZONE, fontsize=10, fontweight="bold", ha="center")
        return letters

    def write(self, x: float, y: float, text: str, **look: Any) -> None:
        self.axes.text(x, y, text, va="center", bbox=BACKING, zorder=6, **look)

    def inches(self, lon: Any, lat: Any) -> Any:
        """From the lower left corner."""
        per_degree = self.size_in[1] / (self.north - self.south)
        return np.column_stack([(self.x(lon) - self.west) * self.squeeze, lat - self.south]) * per_degree

    def _graticule(self) -> None:
        axes = self.axes
        for axis, low, high, inches, words in (
            (axes.xaxis, self.west, self.east, self.size_in[0], phrases.longitude),
            (axes.yaxis, max(self.south, -90), min(self.north, 90), self.size_in[1], phrases.latitude),
        ):
            label_deg = (high - low) * LABEL_IN / inches
            step = next((s for s in GRID_MIN if s >= 60 * label_deg), GRID_MIN[-1]) / 60
            ticks = step * np.arange(np.ceil((low + label_deg / 4) / step), (high - label_deg / 4) / step)
            axis.set_ticks(ticks, [words(tick, 0) for tick in ticks])
        axes.tick_params(labelsize=7)
        for label in axes.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")

    def _scale_bar(self) -> None:
        width, height = self.east - self.west, self.north - self.south
        miles = max(
            (n for n in SCALE_BARS_NM if n <= width * self.squeeze * 60 / 4), default=SCALE_BARS_NM[0]
        )
        x, y, length = self.west + 0.03 * width, self.south + 0.04 * height, miles / 60 / self.squeeze
        self.axes.plot([x, x + length], [y, y], color=INK, linewidth=2, solid_capstyle="butt", zorder=6)
        self.write(x + length + 0.015 * width, y, f"{miles:g} NM", fontsize=7)
