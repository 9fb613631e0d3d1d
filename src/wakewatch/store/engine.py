"""Opens wakewatch's own database, configured or embedded, and puts its failures into words."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, NoReturn, cast

import psycopg
from psycopg import errors
from pydantic import SecretStr
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.sql import query
from wakewatch.store.full_disk import FullDiskError, full_disk_message
from wakewatch.store.pooler import shares_server_processes
from wakewatch.store.schema import migrate

# The URL can override these. Without the limits, a server or a cable that vanishes would hang a run for good.
KEEPALIVES = {"keepalives_idle": "60", "keepalives_interval": "10", "keepalives_count": "6"}
URL_DEFAULTS = {"connect_timeout": "10", "application_name": "wakewatch", **KEEPALIVES}
# For a lock that another program holds. `wakewatch.wait_turn` waits far longer for another command of ours.
LOCK_TIMEOUT = "1min"
OWN_URL = "WAKEWATCH_DATABASE_URL (database_url in wakewatch.toml)"


@dataclass
class _Shared:
    engine: Engine
    resources: ExitStack
    users: int = 0


_open: dict[SecretStr | Path, _Shared] = {}
_opening = Lock()


@contextmanager
def database(settings: Settings) -> Iterator[Engine]:
    """An engine on the migrated database. Nested and concurrent uses in one process share it."""
    place = settings.database_url or settings.home.expanduser().resolve()
    with _opening:
        if place not in _open:
            with ExitStack() as stack:
                if isinstance(place, Path):
                    engine = own_engine(stack.enter_context(embedded_server(place)))
                else:
                    engine = own_engine(parse_url(place, OWN_URL))
                with explaining_failures(engine, settings):
                    migrate(engine)
                _open[place] = _Shared(engine, stack.pop_all())
        shared = _open[place]
        shared.users += 1
    try:
        with explaining_failures(shared.engine, settings):
            yield shared.engine
    finally:
        with _opening:
            shared.users -= 1
            if not shared.users:
                _open.pop(place).resources.close()


def driver(connection: Connection) -> psycopg.Connection[Any]:
    """The psycopg connection underneath, for COPY and binary results. It shares the transaction."""
    return cast("psycopg.Connection[Any]", connection.connection.driver_connection)


def parse_url(secret: SecretStr, setting: str) -> URL:
    text = secret.get_secret_value().strip()
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if (
        url is None
        or url.get_backend_name() not in ("postgres", "postgresql")
        # After a bare @ the rest of a password would be taken for the host, and shown in errors.
        or (url.password is not None and text.count("@") > 1 + (url.username or "").count("@"))
        or "password=" in (url.password or "")
    ):
        raise WakewatchError(
            f"{setting} must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE. "
            "Write an @ in the password as %40."
        )
    return url.set(drivername="postgresql+psycopg")


def own_engine(url: URL) -> Engine:
    """For wakewatch's own database, where locks and settings must last as long as a connection."""
    engine = new_engine(url, OWN_URL, isolation_level="AUTOCOMMIT")
    if shares_server_processes(engine):
        raise WakewatchError(
            f"{OWN_URL} leads to a pooler in transaction or statement mode, where wakewatch's locks "
            "do not hold. Use the server's own port, or a pool in session mode. "
            "Only source.url may lead to a pool in transaction mode."
        )
    engine = new_engine(url, OWN_URL)
    event.listen(engine, "connect", _set_up_session)
    return engine


def new_engine(url: URL, setting: str, **options: str) -> Engine:
    """It keeps no pool and prepares no statement, so nothing outlasts a connection. `setting` holds the URL.

    It raises psycopg's own exceptions, as COPY does, so that callers catch one family of them.
    """
    advice = f"Check that the server is running, and check {setting}."
    address = url.set(drivername="postgresql", query={})

    def raise_failure(context: ExceptionContext) -> NoReturn:
        if context.connection is None and isinstance(context.original_exception, psycopg.Error):
            raise UnreachableError(f"Cannot connect to {address}: {context.original_exception}\n{advice}")
        raise context.original_exception

    try:
        engine = create_engine(
            url.set(query={**URL_DEFAULTS, **url.query, "client_encoding": "utf8"}),
            poolclass=NullPool,
            connect_args={"prepare_threshold": None},
            use_native_hstore=False,
            **options,
        )
    except ArgumentError as error:
        raise WakewatchError(f"Cannot connect to {address}: {error}\n{advice}") from None
    event.listen(engine, "handle_error", raise_failure)
    return engine


@contextmanager
def explaining_failures(engine: Engine, settings: Settings) -> Iterator[None]:
    """The one place where a database that is away, full, locked or unwilling becomes a message."""
    try:
        yield
    except Exception as error:
        if message := full_disk_message(error, settings):
            raise FullDiskError(message) from error
        if isinstance(error, errors.LockNotAvailable):
            with engine.connect() as connection:
                message = f"wakewatch waited too long for a lock in its database. {lock_holders(connection)}"
            raise UnreachableError(message) from error
        if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
            message = f"The database refused: {error}\nCheck the role in WAKEWATCH_DATABASE_URL."
            raise WakewatchError(message) from error
        if isinstance(error, psycopg.OperationalError):
            message = f"The database stopped the work: {error}\nCheck the server, then run the command again."
            raise UnreachableError(message) from error
        raise


def lock_holders(connection: Connection) -> str:
    """Two sentences: whose open transaction may hold the lock that we waited for, and what to do."""
    sessions = connection.exec_driver_sql(query("health.lock_holders")).all()
    if not sessions:
        return "The lock has since been released, or another wakewatch command holds it. Run this one again."
    named = [
        f"the login {login} ({f'{program}, ' if program else ''}process {pid})"
        for login, program, pid, writes in sessions
        if writes or not sessions[0].writes
    ]
    return (
        f"A transaction is left open by {' and '.join(named)}. Have it committed, or end it with "
        f"SELECT pg_terminate_backend({sessions[0].pid})."
    )


def _set_up_session(connection: psycopg.Connection[Any], _: object) -> None:
    """The server, too, is to notice a client that has vanished, since it may hold the scorer's lock."""
    values = {"TimeZone": "UTC", "DateStyle": "ISO", "lock_timeout": LOCK_TIMEOUT}
    values |= {f"tcp_{name}": value for name, value in KEEPALIVES.items()}
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in values.items()))
    connection.commit()
