"""What officers do with alerts: review them and silence them."""

from collections.abc import Iterator
from contextlib import contextmanager
from getpass import getuser

import psycopg

from wakewatch.errors import WakewatchError
from wakewatch.periods import Period
from wakewatch.sql import query
from wakewatch.store.session import Connection

# A fishing-like hour with a mean speed under this is work, and not the passage to it.
IMPOSTOR_WORKING_KN = 6.0


def review(connection: Connection, alert_id: int, decision: str, note: str | None, kind: str | None) -> str:
    """Returns the alert's new status."""
    try:
        with connection.transaction():
            connection.execute(query("alerts.name_person"), (_person(),))
            return next(connection.execute(query("alerts.review"), (alert_id, decision, note, kind)))[0]
    except psycopg.errors.RaiseException as error:
        raise WakewatchError(error.diag.message_primary) from None


def silence(
    connection: Connection,
    period: Period,
    mmsi: int | None,
    kind: str | None,
    zone: str | None,
    note: str | None,
) -> int:
    if mmsi is None and kind is None and zone is None:
        raise WakewatchError("Say what to silence, with --mmsi, --kind or --zone.")
    with changing_all_alerts(connection):
        row = {"mmsi": mmsi, "kind": kind, "zone": zone and zone_called(connection, zone), "note": note}
        return next(connection.execute(query("alerts.silence"), row | vars(period) | {"person": _person()}))[
            0
        ]


def lift_silence(connection: Connection, silence_id: int) -> None:
    with changing_all_alerts(connection):
        if not connection.execute(query("alerts.lift"), (silence_id,)).rowcount:
            raise WakewatchError(
                f"No silence in force has the id {silence_id}. `wakewatch silence` lists them."
            )


def zone_called(connection: Connection, name: str) -> str:
    if not (found := connection.execute(query("zones.named"), {"name": name}).fetchone()):
        raise WakewatchError(f"There is no zone called {name}. `wakewatch zones` lists them.")
    return found[0]


@contextmanager
def changing_all_alerts(connection: Connection) -> Iterator[None]:
    """For a change of zones or silences. It waits for a batch under way, whose alerts would miss it."""
    with connection.transaction():
        connection.execute(query("progress.hold_all_work"))
        yield
        place(connection, None)


def place(connection: Connection, alert_ids: list[int] | None) -> None:
    """Gives these alerts, or all, their zone, and silences those that a silence covers."""
    connection.execute(
        query("alerts.place"), {"ids": alert_ids, "working_kn": IMPOSTOR_WORKING_KN}, prepare=False
    )


def _person() -> str:
    try:
        return getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
