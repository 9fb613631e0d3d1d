"""Where the reports are, and in what shape. docs/source.md describes these settings."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, field_validator

from wakewatch.models.settings import Section

OWN_POSITIONS = "ais.positions"


class IdentityColumns(Section):
    """The source's name for each column, where it differs from ours."""

    mmsi: str | None = None
    ts: str | None = None
    ship_type: str | None = None
    name: str | None = None
    call_sign: str | None = None
    imo: str | None = None


class PositionColumns(IdentityColumns):
    geom: str | None = None
    longitude: str | None = None
    latitude: str | None = None
    sog: str | None = None
    cog: str | None = None
    arrival: str | None = None


class SourceSettings(Section):
    url: SecretStr | None = None
    positions: str = OWN_POSITIONS
    columns: PositionColumns = PositionColumns()
    identities: str | None = None
    identity_columns: IdentityColumns = IdentityColumns()
    time_zone: ZoneInfo | None = None
    epoch_unit: Literal["s", "ms", "us"] = "s"
    srid: int = Field(4326, gt=0)
    units_per_degree: float = Field(1, gt=0)
    units_per_knot: float = Field(1, gt=0)
    units_per_course_degree: float = Field(1, gt=0)
    area: str | None = None

    @field_validator("area")
    @classmethod
    def _is_a_polygon(cls, text: str | None) -> str | None:
        if text is not None:
            import shapely

            area = shapely.from_wkt(text, on_invalid="ignore")
            if area is None or not area.area or not shapely.box(-180, -90, 180, 90).covers(area.envelope):
                raise ValueError("it must be WKT in degrees, such as POLYGON((7 54, 13 54, 13 58, 7 54))")
        return text
