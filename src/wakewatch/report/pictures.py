"""Holds the colours and style of the report's maps and plots, and embeds a figure in the page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

INK, MUTED, GRID, SEA = "#17293a", "#5b6b7a", "#dfe6ec", "#f4f8fb"
TRAFFIC, EPISODE, CAUTION, ZONE = "#5f93bd", "#cf3b22", "#e6a117", "#8a4fa8"
RASTER_DPI = 170

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wakewatch",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8,
    "text.color": INK,
    "axes.edgecolor": "#b7c3ce",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


def data_url(figure: Figure) -> str:
    """The figure as SVG, in which lines and text stay sharp in print. Only the usual traffic is pixels."""
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(picture := BytesIO(), format="svg", dpi=RASTER_DPI, metadata=metadata)
    return "data:image/svg+xml;base64," + b64encode(picture.getvalue()).decode()
