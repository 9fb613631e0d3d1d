"""Small NOAA files for tests."""

from pathlib import Path

HEADER = "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,IMO,CallSign,VesselType,Cargo"
REPORT = {
    "MMSI": "367000001",
    "BaseDateTime": "2024-01-31T13:05:09",
    "LAT": "40.5",
    "LON": "-74.25",
    "SOG": "12.5",
    "COG": "90.0",
    "Heading": "95.0",
    "VesselName": "SEA LARK",
    "IMO": "IMO9043897",
    "CallSign": "WXY123",
    "VesselType": "70",
    "Cargo": "71.0",
}


def row(**cells: object) -> str:
    return ",".join(map(str, (REPORT | cells).values()))


def write(path: Path, *rows: str) -> Path:
    path.write_text("\n".join([HEADER, *rows, ""]), encoding="utf-8")
    return path
