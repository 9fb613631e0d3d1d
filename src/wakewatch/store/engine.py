"""The way into the database, whether configured or embedded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, cast

import psycopg
from pydantic import SecretStr
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.store.locks import lock_holders
from wakewatch.store.pooler import shares_server_processes
from wakewatch.store.schema import migrate

# A host that drops packets would otherwise hold a command for minutes. The URL can say otherwise.
CONNECT_TIMEOUT_S = 10
# So that a server or a cable that vanishes ends the run in minutes, and does not hang it for good.
KEEPALIVES = {"keepalives_idle": "60", "keepalives_interval": "10", "keepalives_count": "6"}
# For a lock that another program holds. `wakewatch.wait_turn` waits far longer for another command of ours.
LOCK_TIMEOUT = "1min"
OWN_URL = "WAKEWATCH_DATABASE_URL (database_url in wakewatch.toml)"
SOURCE_URL = "WAKEWATCH_SOURCE__URL (source.url in wakewatch.toml)"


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
                url = (
                    stack.enter_context(embedded_server(place))
                    if isinstance(place, Path)
                    else parse_url(place, OWN_URL)
                )
                engine = stack.enter_context(engine_for(url, OWN_URL))
                with _naming_lock_holders(engine):
                    migrate(engine)
                _open[place] = _Shared(engine, stack.pop_all())
        shared = _open[place]
        shared.users += 1
    try:
        with _naming_lock_holders(shared.engine):
            yield shared.engine
    finally:
        with _opening:
            shared.users -= 1
            if not shared.users:
                _open.pop(place).resources.close()


@contextmanager
def _naming_lock_holders(engine: Engine) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        if not isinstance(getattr(error, "orig", error), psycopg.errors.LockNotAvailable):
            raise
        with engine.connect() as connection:
            holders = lock_holders(driver(connection))
        raise UnreachableError(f"wakewatch waited too long for a lock in its database. {holders}") from None


def driver(connection: Connection) -> psycopg.Connection[Any]:
    """The psycopg connection underneath, for COPY. It shares the transaction of `engine.begin()`."""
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


@contextmanager
def engine_for(url: URL, setting: str) -> Iterator[Engine]:
    """For wakewatch's own database, where locks and settings last as long as a connection."""
    with ExitStack() as stack:
        with _reaching(url, setting):
            if shares_server_processes(lambda: plain_connection(url, setting)):
                raise WakewatchError(
                    f"{setting} leads to a pooler in transaction or statement mode, where wakewatch's locks "
                    "do not hold. Use the server's own port, or a pool in session mode. "
                    "Only source.url may lead to a pool in transaction mode."
                )
            engine = create_engine(_with_defaults(url), pool_pre_ping=True)
            stack.callback(engine.dispose)
            event.listen(engine, "connect", _set_up)
            engine.connect().close()
        yield engine


def plain_connection(url: URL, setting: str) -> psycopg.Connection[Any]:
    """One that commits each statement, and has set nothing and prepares nothing on the server."""
    with _reaching(url, setting):
        _, options = url.get_dialect()().create_connect_args(_with_defaults(url))
        return psycopg.connect(**options, autocommit=True, prepare_threshold=None)


def _with_defaults(url: URL) -> URL:
    defaults = {"connect_timeout": str(CONNECT_TIMEOUT_S), "application_name": "wakewatch"}
    return url.set(query={**defaults, **KEEPALIVES, **url.query, "client_encoding": "utf8"})


@contextmanager
def _reaching(url: URL, setting: str) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, DBAPIError, psycopg.Error) as error:
        raise UnreachableError(
            f"Cannot connect to {url.set(drivername='postgresql', query={})}: "
            f"{getattr(error, 'orig', error)}\n"
            f"Check that the server is running, and check {setting}."
        ) from None


def _set_up(connection: psycopg.Connection[Any], _: object) -> None:
    """The server, too, is to notice a client that has vanished, since it may hold the scorer's lock."""
    watch = "".join(f"; SET tcp_{name} = {value}" for name, value in KEEPALIVES.items())
    connection.execute(f"SET TimeZone = 'UTC'; SET DateStyle = 'ISO'{watch}")
    connection.execute(f"SET lock_timeout = '{LOCK_TIMEOUT}'")
    connection.commit()
