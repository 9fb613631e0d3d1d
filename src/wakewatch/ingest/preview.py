"""Describes for `ingest --dry-run` how a file would be read, so that a user can check it before loading."""

import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.ingest.files import ReportFile
from wakewatch.ingest.headers import Header
from wakewatch.ingest.layouts import NMEA
from wakewatch.ingest.options import FIELDS
from wakewatch.ingest.reports import EARLIEST
from wakewatch.ingest.scales import Scales


def preview(file: ReportFile) -> str:
    """The column mapping, time span, area, speeds and rejected rows."""
    extremes = pa.concat_tables(
        pa.table({name: pa.array(pc.min_max(reports[name]).values()) for name in ("ts", "lon", "lat", "sog")})
        for reports in file.batches()
    )
    (first, last), (west, east), (south, north), (slowest, fastest) = (
        pc.min_max(column).as_py().values() for column in extremes
    )
    rejected = sum(rejection.rows for rejection in file.rejected.values())
    identities = f", {file.identities:,} identities" if file.identities else ""
    lines = [
        f"{file.path}: {file.usable:,} usable, {rejected:,} rejected{identities}. Nothing was stored.",
        *map(str, file.rejected.values()),
        *file.notes,
        *dict.fromkeys(_mapping(header, file) for header in file.headers.values()),
    ]
    if last != EARLIEST:
        lines.append(f"Time: {first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC")
    if file.usable:
        lines.append(f"Area: longitude {west:.5f} to {east:.5f}, latitude {south:.5f} to {north:.5f}")
    if fastest is not None:
        lines.append(f"Speed: {slowest:.1f} to {fastest:.1f} kn")
    return "\n  ".join(lines)


def _mapping(header: Header, file: ReportFile) -> str:
    if header.layout is NMEA:
        return "NMEA messages 1, 2, 3, 18, 19 and 27 for positions; 5, 19 and 24 for identities"
    divisors = Scales(header, file.options.scales).divisors

    def source(field: str) -> str:
        if field not in header.columns:
            return "(none)"
        divisor = divisors.get(field, 1)
        return header.names[header.columns[field]].strip() + (f" / {divisor:,.8g}" if divisor != 1 else "")

    expected = () if header.types_only else header.layout.headers.keys() - {"date"}
    fields = (field for field in FIELDS if field in header.columns or field in expected)
    kind = "Ship type" if header.types_only else header.layout.name
    return f"{kind} columns: {', '.join(f'{field} = {source(field)}' for field in fields)}"
