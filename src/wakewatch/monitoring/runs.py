"""Records each run of a flow in the database, where `reporting.runs` and `reporting.health` show it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

import psycopg
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.errors import PartlyDoneError, UnreachableError, WakewatchError
from wakewatch.monitoring.disks import watch_disks
from wakewatch.store.session import connect, run
from wakewatch.store.time_zones import zone_for_sql

HEARTBEAT_S = 60  # reporting.runs allows five times this
UNRECORDED = "This failure could not be recorded in the database."  # a note on the exception


@dataclass
class Run:
    result: object = None  # which the flow sets before it ends


def describe(result: object) -> str:
    """What a flow returned or raised, in words."""
    if isinstance(result, list):
        return "\n".join(map(str, result))
    is_bug = isinstance(result, Exception) and not isinstance(result, WakewatchError)
    return f"{type(result).__name__}: " * is_bug + str(result)


@contextmanager
def recorded(settings: Settings, flow: str) -> Iterator[Run]:
    """A run holds a lock while it lives, so one that was killed shows as crashed.

    A database that is away does not stop it from starting, since its tasks may be tried again.
    """
    this, run_id = Run(), None
    with ExitStack() as held:
        with suppress(UnreachableError), ExitStack() as starting:
            connection = starting.enter_context(connect(settings))
            publish_settings(connection, settings)
            run_id = run(connection, "runs.begin", flow=flow).scalar_one()
            starting.enter_context(_heartbeat(connection, run_id))
            held.callback(starting.pop_all().close)
        try:
            yield this
        except BaseException as error:
            this.result = error
            raise
        finally:
            failed = isinstance(this.result, Exception)
            # By Ctrl-C, or by a signal that Prefect passes on.
            cancelled = isinstance(this.result, BaseException) and not failed
            row = {
                "failed": None if cancelled else failed,
                "cancelled": cancelled,
                "partly_done": isinstance(this.result, PartlyDoneError),
                "message": "Stopped on request." if cancelled else describe(this.result),
            }
            is_recorded = False
            with suppress(UnreachableError), connect(settings) as end:
                run(end, "runs.end" if run_id else "runs.add", run_id=run_id, flow=flow, **row)
                is_recorded = True
                watch_disks(end, settings)
            if isinstance(this.result, Exception) and not is_recorded:
                this.result.add_note(UNRECORDED)


@contextmanager
def _heartbeat(connection: Connection, run_id: int) -> Iterator[None]:
    """Shows a read replica, which does not see the run's lock, that the run is alive."""
    ended = Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_S):
            with suppress(psycopg.Error, UnreachableError):
                run(connection, "runs.beat", run_id=run_id)

    (thread := Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def publish_settings(connection: Connection, settings: Settings) -> None:
    """Those that the views need."""
    zone, budget = zone_for_sql(connection, settings.time_zone), settings.of("anomaly").alerts_per_1000_hours
    run(
        connection,
        "runs.publish_settings",
        time_zone=zone,
        alert_budget=budget,
        **settings.health.model_dump(),
    )
