"""The record of runs, which `reporting.health` reads, whoever started them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

import psycopg
from sqlalchemy.exc import OperationalError

from wakewatch.config.settings import Settings
from wakewatch.errors import PartlyDoneError, UnreachableError, WakewatchError
from wakewatch.monitoring.disks import watch_disks
from wakewatch.monitoring.notices import notify
from wakewatch.sql import query
from wakewatch.store.full_disk import full_disk_message
from wakewatch.store.session import Connection, connect
from wakewatch.store.time_zones import zone_for_sql

HEARTBEAT_S = 60  # reporting.runs allows five times this


@dataclass
class Run:
    outcome: object = None  # what the flow returned, or raised

    @property
    def failed(self) -> bool:
        return isinstance(self.outcome, Exception)

    @property
    def cancelled(self) -> bool:
        """By Ctrl-C, or by a signal that Prefect passes on."""
        return isinstance(self.outcome, BaseException) and not self.failed

    @property
    def message(self) -> str:
        if self.cancelled:
            return "Stopped on request."
        if isinstance(self.outcome, list):
            return "\n".join(map(str, self.outcome))
        named = self.failed and not isinstance(self.outcome, WakewatchError)
        return f"{type(self.outcome).__name__}: " * named + str(self.outcome)


@contextmanager
def recorded(settings: Settings, flow: str) -> Iterator[Run]:
    """A run holds a lock while it lives, so one that was killed shows as crashed.

    A database that is away does not stop it from starting: the flow may outwait that.
    """
    run, run_id = Run(), None
    with ExitStack() as held:
        with suppress(psycopg.OperationalError, OperationalError, UnreachableError):
            connection = held.enter_context(connect(settings))
            publish_settings(connection, settings)
            (run_id, _) = next(connection.execute(query("runs.begin"), {"flow": flow}))
            held.enter_context(_heartbeat(connection, run_id))
        try:
            yield run
        except BaseException as error:
            message = full_disk_message(error, settings)
            run.outcome = WakewatchError(message) if message else error
            raise
        finally:
            row = {
                "run_id": run_id,
                "flow": flow,
                "failed": None if run.cancelled else run.failed,
                "cancelled": run.cancelled,
                "partly_done": isinstance(run.outcome, PartlyDoneError),
                "message": run.message,
            }
            unrecorded = f"The {flow} run failed: {run.message}" if run.failed else None
            with (
                suppress(psycopg.OperationalError, OperationalError, UnreachableError),
                connect(settings) as end,
            ):
                end.execute(query("runs.end" if run_id else "runs.add"), row)
                unrecorded = None
                watch_disks(end, settings)
            if not run.cancelled:
                notify(settings, unrecorded)


@contextmanager
def _heartbeat(connection: Connection, run_id: int) -> Iterator[None]:
    """Shows a read replica, which does not see the run's lock, that the run is alive."""
    ended = Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_S):
            with suppress(psycopg.Error):
                connection.execute(query("runs.beat"), (run_id,))

    (thread := Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def publish_settings(connection: Connection, settings: Settings) -> None:
    """Those that the views need."""
    row = {
        "time_zone": zone_for_sql(connection, settings.time_zone),
        "alert_budget": settings.anomaly.alerts_per_1000_hours,
        **settings.health.model_dump(),
    }
    connection.execute(query("runs.publish_settings"), row)
