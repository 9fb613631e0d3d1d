"""`wakewatch review` and `wakewatch silence`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from wakewatch.cli.options import AlertId, Kind, Mmsi, Zone, time_option
from wakewatch.console import printable
from wakewatch.errors import WakewatchError

Note = Annotated[str | None, typer.Option(help="Why.")]


def review(
    alert_id: AlertId,
    decision: Annotated[Literal["confirm", "dismiss"], typer.Argument(case_sensitive=False)],
    note: Note = None,
    kind: Annotated[Kind | None, typer.Option(help="What the anomaly really was.")] = None,
) -> None:
    """Confirm or dismiss an alert. The next training learns from it."""
    from wakewatch.config.settings import Settings
    from wakewatch.store import reviews
    from wakewatch.store.session import connect

    with connect(Settings()) as connection:
        typer.echo(f"Alert {alert_id} is {reviews.review(connection, alert_id, decision, note, kind)}.")


def silence(
    mmsi: Mmsi = None,
    kind: Annotated[Kind | None, typer.Option(help="Only alerts of this kind.")] = None,
    zone: Zone = None,
    since: Annotated[
        datetime | None, time_option("The start of the behaviour covered; by default, now.")
    ] = None,
    until: Annotated[datetime | None, time_option("Its end.")] = None,
    note: Note = None,
    lift: Annotated[
        int | None, typer.Option(metavar="ID", min=1, help="End this silence, and reopen its alerts.")
    ] = None,
) -> None:
    """Silence the alerts on a vessel, kind or zone for a period. With no options, lists the silences."""
    from wakewatch.config.settings import Settings
    from wakewatch.periods import period_between
    from wakewatch.store import reviews
    from wakewatch.store.session import connect, run

    with connect(Settings()) as connection:
        if lift:
            reviews.lift_silence(connection, lift)
        elif until:
            reviews.silence(
                connection, period_between(since or datetime.now(UTC), until), mmsi, kind, zone, note
            )
        elif mmsi or kind or zone or since or note:
            raise WakewatchError("A silence needs an end. Give it with --until.")
        for number, *scope, start, end, why in run(connection, "alerts.silences"):
            covers = ", ".join(
                f"{w} {v}" for w, v in zip(("vessel", "kind", "zone"), scope, strict=True) if v
            )
            typer.echo(
                printable(
                    f"{number}  {covers}: {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC. {why or ''}"
                )
            )
        typer.echo(f"Silenced alerts: {run(connection, 'alerts.silenced').scalar():,}.")
