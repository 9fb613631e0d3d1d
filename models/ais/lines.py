"""Turns a vessel's reports into a line for maps and GIS tools, which need it cut at the date line."""

import numpy as np
import shapely
from shapely.affinity import translate

from wakewatch.models.ais.tracks import Reports, build_tracks


def line_of(reports: Reports) -> shapely.MultiLineString:
    """Of one vessel's clean reports, a point a minute, split at gaps, at jumps and at the date line."""
    tracks, parts = build_tracks(reports), []
    for rows in np.split(np.arange(len(tracks)), np.flatnonzero(tracks.first | (tracks.jump_m > 0))):
        if len(rows) > 1:
            lon = np.unwrap(tracks.lon[rows], period=360)
            line = shapely.linestrings(lon, tracks.lat[rows])
            parts += clip_to_map(line, -180, -90, 180, 90) if np.abs(lon).max() > 180 else [line]
    return shapely.MultiLineString(parts)


def clip_to_map(shape: shapely.Geometry, *bounds: float) -> list[shapely.Geometry]:
    """The parts within west, south, east and north. The shape or the bounds may run on past the date line."""
    copies = [translate(shape, shift) for shift in (0, -360, 360)]
    return [part for part in shapely.get_parts(shapely.clip_by_rect(copies, *bounds)) if not part.is_empty]
