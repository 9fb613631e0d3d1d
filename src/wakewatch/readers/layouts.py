"""Which column of a provider's file holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wakewatch.errors import WakewatchError

REQUIRED = ("mmsi", "time", "longitude", "latitude")


@dataclass(frozen=True)
class Layout:
    name: str
    # The headers that each field goes by, in lower case and without spaces or punctuation.
    headers: Mapping[str, tuple[str, ...]]
    # Added to a negative course, where the provider read the 12-bit field as signed.
    negative_course_offset_deg: float = 0.0

    def locate(self, names: Sequence[str]) -> dict[str, int]:
        """The column number of each field that the header row `names` holds."""
        fields = {header: field for field, headers in self.headers.items() for header in headers}
        found: dict[str, int] = {}
        for number, name in enumerate(names):
            field = fields.get(re.sub(r"[\W_]", "", name.casefold()))
            if field in found:
                raise WakewatchError(
                    f"the columns {names[found[field]]!r} and {name!r} both hold the {field}. Remove one."
                )
            if field:
                found[field] = number
        return found


LAYOUTS = (
    Layout(
        "NOAA",
        {
            "mmsi": ("mmsi",),
            "time": ("basedatetime",),
            "longitude": ("lon", "longitude"),
            "latitude": ("lat", "latitude"),
            "sog": ("sog",),
            "cog": ("cog",),
            "heading": ("heading",),
            "ship_type": ("cargo",),
            "registry_type": ("vesseltype",),
            "name": ("vesselname",),
            "call_sign": ("callsign",),
            "imo": ("imo",),
        },
        negative_course_offset_deg=409.6,
    ),
)
