"""The user's reports, written again as the files that are timed."""

from datetime import timedelta
from functools import cache, reduce
from operator import xor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyais import encode_dict

from wakewatch.ingest.files import ReportFile
from wakewatch.ingest.options import ReadOptions

NOAA = {
    "mmsi": "MMSI",
    "ts": "BaseDateTime",
    "lat": "LAT",
    "lon": "LON",
    "sog": "SOG",
    "cog": "COG",
    "heading": "Heading",
    "name": "VesselName",
    "ship_type": "VesselType",
}


def read(path: Path) -> pd.DataFrame:
    """In time order, with times in UTC and no zone."""
    table = pa.concat_tables(batch.select(list(NOAA)) for batch in ReportFile(path, ReadOptions()).batches())
    reports = table.to_pandas().dropna(subset="lon").astype({"ship_type": "Int16"})
    reports["ts"] = reports.ts.dt.tz_localize(None).astype("datetime64[s]")
    return reports.drop_duplicates(["ts", "mmsi", "lon", "lat"]).sort_values(
        "ts", kind="stable", ignore_index=True
    )


def write_csv(reports: pd.DataFrame, path: Path, later: timedelta = timedelta()) -> Path:
    table = pa.Table.from_pandas(
        reports.assign(ts=reports.ts + later).rename(columns=NOAA), preserve_index=False
    )
    pyarrow.csv.write_csv(table, path)
    return path


def write_nmea(reports: pd.DataFrame, path: Path, copies: int) -> Path:
    """Laid end to end in time, since encoding is slow."""
    timed = []
    for r in reports.fillna({"sog": 102.3, "cog": 360, "heading": 511}).itertuples():
        fields = {"mmsi": r.mmsi, "lon": r.lon, "lat": r.lat, "speed": r.sog, "course": r.cog}
        timed.append((int(r.ts.timestamp()), *encode_dict({"type": 1, "heading": int(r.heading), **fields})))
    span_s = timed[-1][0] - timed[0][0] + 1
    with path.open("w") as file:
        for copy in range(copies):
            file.writelines(f"{_tag(time_s + copy * span_s)}{sentence}\n" for time_s, sentence in timed)
    return path


@cache
def _tag(time_s: int) -> str:
    return f"\\c:{time_s}*{reduce(xor, f'c:{time_s}'.encode()):02X}\\"


def busiest_port_hour(reports: pd.DataFrame) -> pd.DataFrame:
    """The hour and the square of half a degree with the most reports under way."""
    key = (reports.lon // 0.5 * 1000 + reports.lat // 0.5) * 1e7 + reports.ts.astype("int64") // 3600
    return (
        reports[key == key[reports.sog > 2].mode()[0]]
        if (reports.sog > 2).any()
        else reports[key == key.mode()[0]]
    )
