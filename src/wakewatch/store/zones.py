"""The zones in the database."""

from collections.abc import Sequence

import shapely
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.models.ais.zones import Zone, ZoneKind
from wakewatch.store.reviews import changing_all_alerts, zone_called
from wakewatch.store.session import run, run_for_each


def stored_zones(connection: Connection) -> list[Zone]:
    return [
        Zone(name, ZoneKind(kind), limit, first_day, last_day, shapely.from_wkb(area))
        for name, kind, limit, first_day, last_day, area in run(connection, "zones.all")
    ]


def store_zones(connection: Connection, zones: Sequence[Zone]) -> None:
    """Each replaces any of its name."""
    names = [zone.name for zone in zones]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise WakewatchError(f"Two different zones are called {twice}. Give each a name of its own.")
    with changing_all_alerts(connection):
        rows = (vars(zone) | {"kind": zone.kind.value, "area": zone.area.wkb} for zone in zones)
        run_for_each(connection, "zones.store", rows)


def remove_zone(connection: Connection, name: str) -> None:
    with changing_all_alerts(connection):
        run(connection, "zones.remove", name=zone_called(connection, name))
