"""A vessel's reports as a line on a map."""

import numpy as np
import shapely

from wakewatch.models.ais.geometry import wrap
from wakewatch.models.ais.tracks import Reports, build_tracks


def line_of(reports: Reports) -> shapely.MultiLineString:
    """Of one vessel's clean reports, a point a minute, split at gaps, at jumps and at the date line."""
    tracks = build_tracks(reports)
    parts: list[list[tuple[float, float]]] = []
    for lon, lat, broken in zip(tracks.lon, tracks.lat, tracks.first | (tracks.jump_m > 0), strict=True):
        if broken:
            parts.append([])
        elif abs(lon - parts[-1][-1][0]) > 180:
            last_lon, last_lat = parts[-1][-1]
            edge = float(np.copysign(180, last_lon))
            crossing = last_lat + (lat - last_lat) * (edge - last_lon) / (wrap(lon - last_lon) or 1)
            parts[-1].append((edge, crossing))
            parts.append([(-edge, crossing)])
        parts[-1].append((lon, lat))
    return shapely.MultiLineString([part for part in parts if len(part) > 1])
