"""Backs up and restores wakewatch's data with PostgreSQL's own programs: pg_dump, pg_restore and psql."""

import errno
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE, call
from tempfile import NamedTemporaryFile, TemporaryDirectory, TemporaryFile

from psycopg.conninfo import make_conninfo

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import EmbeddedServer
from wakewatch.errors import WakewatchError
from wakewatch.sql import query
from wakewatch.store.engine import OWN_URL, database, driver, own_engine, parse_url
from wakewatch.store.full_disk import (
    embedded_disk_error,
    is_nearly_full,
    mentions_no_space,
    server_disk_error,
)

SCHEMAS = "ais", "reporting", "wakewatch"
AS_SCRIPT = "--file=-", "--single-transaction", "--no-owner", "--no-privileges", "--no-tablespaces"
PSQL_OPTIONS = "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"
# Entries of a whole database's dump that only PostGIS's owner may load.
POSTGIS_OWN = re.compile(r"^.* (COMMENT - EXTENSION|TABLE DATA \S+ spatial_ref_sys) .*$", re.MULTILINE)


@dataclass(frozen=True)
class _Server:
    database: str
    major: int
    has_schema: bool
    as_superuser: bool
    folder: Path | None  # of the programs, if it is the embedded one
    options: tuple[str, ...]
    environment: dict[str, str] = field(repr=False)  # holds the password

    def program(self, name: str) -> str:
        """Of the server's version: an older one cannot read it, and a newer one writes what it may refuse."""
        advice = f"Put the client programs of PostgreSQL {self.major} first on PATH."
        if not (path := shutil.which(name, path=self.folder)):
            raise WakewatchError(f"There is no {name} on PATH. {advice}")
        output = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        version = found[1] if (found := re.search(r"\) (\d+)", output)) else "unknown"
        if version != str(self.major):
            raise WakewatchError(f"{path} is of version {version}, and the server of {self.major}. {advice}")
        return path


def back_up(settings: Settings, file: Path) -> None:
    """All of the embedded database, or our schemas of another. `file` appears only when it is complete."""
    try:
        if os.path.lexists(file):
            raise FileExistsError
        with TemporaryDirectory(".partial", f"{file.name}.", file.parent) as folder:
            (draft := Path(folder, file.name)).touch(0o600)
            _dump(settings, draft)
            file.touch(0o600, exist_ok=False)  # claims the name, which a rename alone would take by force
            draft.replace(file)
    except FileExistsError:
        raise WakewatchError(f"{file} exists, and a backup never overwrites. Choose another name.") from None
    except OSError as error:
        raise WakewatchError(f"Cannot write {file}: {error.strerror}.") from None


def restore(settings: Settings, file: Path) -> None:
    """In one transaction, without the owners and grants, which name roles that this server may lack."""
    if not file.is_file():
        raise WakewatchError(f"{file} is not a file. Name one that `wakewatch backup` wrote.")
    with _server(settings) as server, NamedTemporaryFile("w") as entries:
        program, path = server.program("pg_restore"), str(file.absolute())
        listing = subprocess.run([program, "--list", path], capture_output=True, errors="replace")
        if " TABLE DATA wakewatch schema_version " not in listing.stdout:
            fault = listing.stderr.strip() or "it holds no wakewatch data"
            raise WakewatchError(f"Cannot restore {file}: {fault}\nName one that `wakewatch backup` wrote.")
        entries.write(listing.stdout if server.as_superuser else POSTGIS_OWN.sub("", listing.stdout))
        entries.flush()
        if reason := _load(server, [program, *AS_SCRIPT, f"--use-list={entries.name}", path]):
            home = settings.home.expanduser().resolve()
            if server.folder and (mentions_no_space(reason) or is_nearly_full(home / "postgres")):
                raise embedded_disk_error(home)
            if mentions_no_space(reason):
                raise server_disk_error("WAKEWATCH_DATABASE_URL", reason.splitlines()[0])
            raise WakewatchError(f"Nothing was restored into database {server.database}. {reason}")
        with database(settings) as engine, engine.begin() as connection:  # upgrades an older backup
            driver(connection).execute(query("roles.close_review"))
            driver(connection).execute("ANALYZE (SKIP_LOCKED)")


def _dump(settings: Settings, draft: Path) -> None:
    with _server(settings) as server:
        if not server.has_schema:
            raise WakewatchError(
                f"Database {server.database} holds nothing of wakewatch's to back up. "
                "Check WAKEWATCH_DATABASE_URL and WAKEWATCH_HOME."
            )
        schemas = [] if server.folder else [f"--schema={name}" for name in SCHEMAS]
        command = [server.program("pg_dump"), "--format=custom", f"--file={draft}", *schemas, *server.options]
        dump = subprocess.run(command, capture_output=True, env=server.environment)
    if dump.returncode:
        reason = dump.stderr.decode(errors="replace").strip() or "pg_dump was stopped"
        if mentions_no_space(reason):  # pg_dump writes nothing else, and does not name the file
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        raise WakewatchError(f"No backup was written: {reason}")


def _load(server: _Server, reader: list[str]) -> str | None:
    """Returns what went wrong. Through psql, our opening shares the transaction that the script commits."""
    opening = f"SET client_min_messages = error; BEGIN; {query('schema.lock')}; {query('backup.make_room')}"
    psql = [server.program("psql"), *server.options, *PSQL_OPTIONS, f"--command={opening}", "--file=-"]
    with TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(reader, stdout=PIPE, stderr=log) as script:
            failed = call(psql, stdin=script.stdout, stdout=DEVNULL, stderr=log, env=server.environment)
        if not script.returncode and not failed:
            return None
        log.seek(0)
        reason = log.read().strip().removeprefix("ERROR:").strip()
    if "postgis" in reason:
        reason += "\nHave a superuser run CREATE EXTENSION postgis there."
    return reason or "The restore was stopped."


@contextmanager
def _server(settings: Settings) -> Iterator[_Server]:
    """The database as it is: a backup made for fear of an upgrade must not begin with that upgrade."""
    with ExitStack() as stack:
        if settings.database_url:
            url, folder = parse_url(settings.database_url, OWN_URL), None
        else:
            embedded = stack.enter_context(EmbeddedServer(settings.home.expanduser().resolve()))
            url, folder = embedded.url, embedded.programs
        with own_engine(url).connect() as connection:
            info = driver(connection).info
            public = {key: value for key, value in info.get_parameters().items() if "password" not in key}
            server = _Server(
                database=info.dbname,
                major=info.server_version // 10_000,
                has_schema=next(driver(connection).execute(query("schema.has_version")))[0],
                as_superuser=info.parameter_status("is_superuser") == "on",
                folder=folder,
                options=("--no-password", f"--dbname={make_conninfo('', **public)}"),
                environment=dict(os.environ) | ({"PGPASSWORD": info.password} if info.password else {}),
            )
        yield server
