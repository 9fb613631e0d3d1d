"""Describes how a file would be read, without storing it."""

import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.readers.files import ReportFile


def preview(file: ReportFile) -> str:
    """The column mapping, time span, area and rejected rows."""
    extremes = pa.concat_tables(
        pa.table({name: pa.array(pc.min_max(reports[name]).values()) for name in ("ts", "lon", "lat")})
        for reports in file.batches()
    )
    (first, last), (west, east), (south, north) = (pc.min_max(column).as_py().values() for column in extremes)
    header = file.header
    mapping = (
        f"{field} = {header.names[header.columns[field]].strip() if field in header.columns else '(none)'}"
        for field in header.layout.headers
    )
    rejected = sum(rejection.rows for rejection in file.rejected.values())
    lines = [
        f"{file.path}: {file.usable:,} usable, {rejected:,} rejected. Nothing was stored.",
        *map(str, file.rejected.values()),
        f"{header.layout.name} columns: {', '.join(mapping)}",
        f"Time: {first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC",
        f"Area: longitude {west:.5f} to {east:.5f}, latitude {south:.5f} to {north:.5f}",
    ]
    return "\n  ".join(lines)
