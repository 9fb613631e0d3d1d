"""`wakewatch zones`."""

from pathlib import Path
from typing import Annotated

import typer

from wakewatch.console import as_launched, printable
from wakewatch.models.ais.zones import ZoneKind


def zones(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="GeoJSON, GeoPackage or Shapefile. Without any, lists the zones."),
    ] = None,
    kind: Annotated[ZoneKind | None, typer.Option(help="Of all zones in the files.")] = None,
    speed_limit: Annotated[float | None, typer.Option(min=0.1, max=100, help="In knots.")] = None,
    season: Annotated[str | None, typer.Option(help="Each year's first and last day: 05-01/08-16.")] = None,
    name_field: Annotated[str | None, typer.Option(help="The field that names each zone.")] = None,
    layer: Annotated[str | None, typer.Option(help="Of a file that has several.")] = None,
    crs: Annotated[str | None, typer.Option(help="Of a file that does not say, such as EPSG:25832.")] = None,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Remove this zone.")] = None,
) -> None:
    """Load, list or remove ports, anchorages, speed limits, no-entry areas and fishing closures."""
    from wakewatch.config.settings import Settings
    from wakewatch.ingest.zones import ZoneOptions, read_zones
    from wakewatch.monitoring.runs import publish_settings
    from wakewatch.store.session import connect, run
    from wakewatch.store.zones import remove_zone, store_zones

    options = ZoneOptions(kind, speed_limit, season, name_field, layer, crs)
    loaded, settings = [zone for path in files or [] for zone in read_zones(path, options)], Settings()
    with connect(settings) as connection:
        if remove:
            remove_zone(connection, remove)
        if loaded:
            publish_settings(connection, settings)  # seasons go by its time zone
            store_zones(connection, loaded)
        rows = run(connection, "zones.list").all()
    for name, its_kind, limit, its_season, km2, lat, lon in rows:
        rules = [
            its_kind,
            *[f"{limit:g} kn" if limit else None],
            its_season,
            f"{km2:,.1f} km² at {lat:.3f}, {lon:.3f}",
        ]
        typer.echo(printable(f"{name}: {', '.join(filter(None, rules))}"))
    if loaded or remove:
        typer.echo(as_launched("New hours follow these zones. For scored ones, run `wakewatch rescore`."))
    elif not rows:
        typer.echo("There are no zones.")
