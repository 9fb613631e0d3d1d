"""`wakewatch alerts`."""

from datetime import datetime
from typing import Annotated, Literal

import typer

from wakewatch.cli.options import LARGEST_ID, Kind, Mmsi, Zone, time_option
from wakewatch.errors import WakewatchError

Status = Literal["open", "confirmed", "dismissed", "silenced", "withdrawn", "all"]


def alerts(
    alert_id: Annotated[
        int | None,
        typer.Argument(metavar="[ID]", min=1, max=LARGEST_ID, help="Show this one, with its evidence."),
    ] = None,
    status: Status = "open",
    kind: Annotated[Kind | None, typer.Option(help="Only alerts of this kind.")] = None,
    mmsi: Mmsi = None,
    zone: Zone = None,
    since: Annotated[datetime | None, time_option("Only episodes that went on after this.")] = None,
    until: Annotated[datetime | None, time_option("Only episodes that began before this.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    demo: Annotated[bool, typer.Option("--demo", help="Those that `demo` left.")] = False,
) -> None:
    """List the alerts by rank, or show one."""
    from wakewatch.config.settings import Settings
    from wakewatch.periods import aware
    from wakewatch.report.terminal import show_alert, show_alerts
    from wakewatch.store.reviews import zone_called
    from wakewatch.store.session import connect, run

    settings = Settings().for_demo() if demo else Settings()
    with connect(settings) as connection:
        if alert_id is None:
            rows = run(
                connection,
                "alerts.ranked",
                status=None if status == "all" else status,
                kind=kind,
                mmsi=mmsi,
                zone=zone and zone_called(connection, zone),
                since=aware(since),
                until=aware(until),
            )
            show_alerts(rows.fetchmany(min(limit, LARGEST_ID)), rows.rowcount, settings.time_zone)
        elif alert := run(connection, "alerts.one", alert_id=alert_id).first():
            show_alert(connection, alert, settings.time_zone)
        else:
            raise WakewatchError(f"There is no alert {alert_id}.")
