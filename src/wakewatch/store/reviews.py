"""What officers do with alerts: review them and silence them."""

from collections.abc import Iterator
from contextlib import contextmanager
from getpass import getuser

import psycopg
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.store.session import run, transaction

# A fishing-like hour with a mean speed under this is work, and not the passage to it.
IMPOSTOR_WORKING_KN = 6.0


def review(connection: Connection, alert_id: int, decision: str, note: str | None, kind: str | None) -> str:
    """Returns the alert's new status."""
    try:
        with transaction(connection):
            run(connection, "alerts.name_person", person=_person())
            values = {"alert_id": alert_id, "decision": decision, "note": note, "kind": kind}
            return run(connection, "alerts.review", **values).scalar_one()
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
        return run(connection, "alerts.silence", person=_person(), **row, **vars(period)).scalar_one()


def lift_silence(connection: Connection, silence_id: int) -> None:
    with changing_all_alerts(connection):
        if not run(connection, "alerts.lift", silence_id=silence_id).rowcount:
            raise WakewatchError(
                f"No silence in force has the id {silence_id}. `wakewatch silence` lists them."
            )


def zone_called(connection: Connection, name: str) -> str:
    if not (found := run(connection, "zones.named", name=name).scalar()):
        raise WakewatchError(f"There is no zone called {name}. `wakewatch zones` lists them.")
    return found


@contextmanager
def changing_all_alerts(connection: Connection) -> Iterator[None]:
    """For a change of zones or silences. It waits for a batch under way, whose alerts would miss it."""
    with transaction(connection):
        run(connection, "progress.hold_all_work")
        yield
        assign_zones_and_silences(connection, None)


def assign_zones_and_silences(connection: Connection, alert_ids: list[int] | None) -> None:
    """Gives these alerts, or all, their zone, and silences those that a silence covers."""
    kinds = list(LEARNED["anomaly"].kinds)
    run(connection, "alerts.assign_zones", ids=alert_ids, working_kn=IMPOSTOR_WORKING_KN, anomaly_kinds=kinds)


def _person() -> str:
    try:
        return getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
