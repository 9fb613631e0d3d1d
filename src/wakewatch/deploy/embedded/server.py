"""Runs the PostgreSQL server of a home with `pg_ctl`. The first command starts it, and the last one stops it.

Four file locks in `postgres/` tell the state. Unlike `postmaster.pid`, they do not follow a copy of the home.

    gate.lock    held to start or stop the server, so that commands take turns
    users.lock   shared by all commands that use the server
    server.lock  inherited by every process of the server
    port.lock    held by `wakewatch up`; the file has the TCP port, for whoever starts the server
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from wakewatch.deploy.embedded.programs import programs
from wakewatch.deploy.locks import file_lock, is_locked
from wakewatch.errors import WakewatchError
from wakewatch.store.full_disk import embedded_disk_error, file_disk_error, is_nearly_full, mentions_no_space

INITDB_OPTIONS = (
    *("--username=postgres", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8"),
    *("--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8", "--set=timezone=UTC"),
    # For bulk loads and scans. They go in postgresql.conf, so ALTER SYSTEM overrides them.
    *("--set=shared_buffers=256MB", "--set=max_wal_size=4GB", "--set=work_mem=64MB"),
    *("--set=maintenance_work_mem=256MB", "--set=jit=off"),
    # Containers have only 64 MB of /dev/shm, which a parallel hash join overruns.
    "--set=min_dynamic_shared_memory=128MB",
)
# The caller's PG* and locale variables must not reach the server.
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C", "PROJ_NETWORK": "OFF"}
LOOPBACK = "127.0.0.1"
# They go before initdb's rules, which refuse all of TCP.
TCP_RULES = f"host all postgres all reject\nhost postgres all {LOOPBACK}/32 scram-sha-256\n"
# Sockets are not in the home or TMPDIR, since a socket's path holds only about 100 bytes.
SOCKETS = Path("/tmp")
# A socket is named after its port. Commands always use this one, so under any other it is a link.
SOCKET_PORT = 5432
# For an orderly stop, and for a killed server's processes, which end only after their query.
TIMEOUT_S, POLL_S = 120, 0.02
# A server whose recovery finds the disk full crashes and begins again, for ever.
FULL_DISK_BYTES, FULL_DISK_TIMEOUT_S = 2**20, 3
# The server cannot even start on a full disk. Deleting this file gives it room to recover and drop old weeks.
RESERVE_BYTES = 64 * 2**20
# Waits for the end of its input, which comes when the command is killed, and then runs its arguments.
WATCHDOG = ("/bin/sh", "-c", 'trap "" TERM; read line || exec "$@"', "watchdog")


@contextmanager
def embedded_server(home: Path) -> Iterator[URL]:
    """Keeps the server of `home` running. If nothing else uses it, it has stopped when the block is left."""
    with EmbeddedServer(home) as server:
        yield server.url


class EmbeddedServer:
    """One command's use of the server. With a `port`, the server also takes passwords there, on loopback."""

    def __init__(self, home: Path, port: int | None = None) -> None:
        self.home, self.port, self.programs = home, port, programs()
        self.folder = (home / "postgres").resolve()
        self.data, self.log = self.folder / "data", self.folder / "server.log"
        self.pid_file = self.data / "postmaster.pid"
        self.gate_lock, self.users_lock, self.server_lock, self.port_lock = (
            self.folder / f"{name}.lock" for name in ("gate", "users", "server", "port")
        )
        self._cleanup, self._use = ExitStack(), ExitStack()
        with self._explaining_errors():
            found = _make_private(self.folder)
        # The same for all commands, so that those that outlive a server can reconnect to the next.
        self.sockets = SOCKETS / f"wakewatch-{found.st_uid}-{found.st_dev}-{found.st_ino}" / "socket"
        query = {"host": str(self.sockets), "port": str(SOCKET_PORT)}
        self.url = URL.create("postgresql+psycopg", "postgres", database="postgres", query=query)

    def __enter__(self) -> "EmbeddedServer":
        with ExitStack() as cleanup, self._explaining_errors():
            command = [*WATCHDOG, sys.executable, "-P", "-m", __name__, str(self.home.absolute())]
            watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, **_detached(subprocess.DEVNULL))
            cleanup.callback(watchdog.communicate, b"\n")
            cleanup.callback(self.leave)
            port_file = cleanup.enter_context(file_lock(self.port_lock)) if self.port else None
            with file_lock(self.gate_lock):
                if self.port and port_file:
                    if not is_vacant(self.port) and self._open_port() != self.port:
                        raise OSError(f"port {self.port} is taken. Choose another with --database-port.")
                    port_file.truncate(0)
                    os.write(port_file.fileno(), b"%d" % self.port)
                self._use.enter_context(file_lock(self.users_lock, shared=True))
                if not self._wait_until_ready(TIMEOUT_S):
                    self._start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def keep_running(self) -> None:
        """Starts a server that has crashed. Restarts one that lacks the port, if no other command uses it."""
        # server.log has the reason for a failure, and the next call tries again.
        with suppress(OSError), file_lock(self.gate_lock):
            if self.port and self._open_port() != self.port and is_vacant(self.port):
                self._stop_if_last()
                self._use.enter_context(file_lock(self.users_lock, shared=True))
            if not is_locked(self.server_lock):
                self._start()

    def leave(self) -> None:
        with file_lock(self.gate_lock):
            if self._stop_if_last():
                shutil.rmtree(self.sockets.parent, ignore_errors=True)

    def _stop_if_last(self) -> bool:
        """A fast stop never ends while the server recovers from a crash. An immediate one loses no data."""
        self._use.close()
        if is_locked(self.users_lock):
            return False
        if is_locked(self.server_lock) and self._is_ready():
            self._run(self.data, "pg_ctl", "stop", "--silent", "--mode=fast", f"--timeout={TIMEOUT_S}")
        for waited_s in self._while_running():
            if waited_s > TIMEOUT_S:
                break
            if self.pid_file.exists():
                self._run(self.data, "pg_ctl", "stop", "--silent", "--mode=immediate", "--no-wait")
        return True

    def _start(self) -> None:
        with suppress(FileNotFoundError):
            self.log.replace(self.folder / "previous.log")
        if not self.data.exists():
            shutil.rmtree(draft := self.data.with_suffix(".new"), ignore_errors=True)
            draft.mkdir()
            with file_lock(self.server_lock) as lock:
                if not self._run(draft, "initdb", *INITDB_OPTIONS, inherit=[lock.fileno()]):
                    raise OSError(f"initdb failed.\n{self._log_tail()}")
            draft.rename(self.data)
        self.pid_file.unlink(missing_ok=True)
        # The outer folder stays the caller's, which keeps out other programs that run as `nobody`.
        _make_private(self.sockets.parent)
        shutil.rmtree(self.sockets, ignore_errors=True)
        self.sockets.mkdir()
        address = f"-h '' -p {SOCKET_PORT}"
        if is_locked(self.port_lock) and (port := int(self.port_lock.read_text() or 0)) and is_vacant(port):
            _admit_passwords(self.data / "pg_hba.conf")
            address = f"-h {LOOPBACK} -p {port}"
            if port != SOCKET_PORT:
                (self.sockets / f".s.PGSQL.{SOCKET_PORT}").symlink_to(f".s.PGSQL.{port}")
        with _given_to_server(self.sockets) as (sockets, descriptor), file_lock(self.server_lock) as lock:
            options = "start", "--silent", "--no-wait", f"--options={address} -k {sockets}"
            self._run(self.data, "pg_ctl", *options, inherit=[descriptor, lock.fileno()])
        if not self._wait_until_ready(float("inf")):
            raise OSError(f"the server stopped.\n{self._log_tail()}")
        # Only with plenty of space, so that a reserve that the user has deleted stays free for use.
        reserve, has_room = self.folder / "reserve", not is_nearly_full(self.folder, 2 * RESERVE_BYTES)
        if sys.platform == "linux" and has_room and not reserve.exists():
            with suppress(OSError), reserve.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)

    def _wait_until_ready(self, timeout_s: float) -> bool:
        """False if no process of the server is left."""
        for waited_s in self._while_running():
            if self._is_ready():
                return True
            if waited_s > timeout_s:
                raise OSError(f"a server is still there but does not answer.\n{self._log_tail()}")
            if waited_s > FULL_DISK_TIMEOUT_S and is_nearly_full(self.folder, FULL_DISK_BYTES):
                self._run(self.data, "pg_ctl", "stop", "--silent", "--mode=immediate", "--no-wait")
        return False

    def _while_running(self) -> Iterator[float]:
        """Yields the seconds waited so far."""
        began = time.monotonic()
        while is_locked(self.server_lock):
            yield time.monotonic() - began
            time.sleep(POLL_S)

    def _is_ready(self) -> bool:
        command = [str(self.programs / "pg_isready"), "--quiet", "-U", "postgres", "-h", str(self.sockets)]
        return subprocess.run(command, env=ENVIRONMENT).returncode == 0

    def _open_port(self) -> int | None:
        record = self.pid_file.read_text().splitlines() if is_locked(self.server_lock) else []
        return int(record[3]) if LOOPBACK in record else None

    def _run(self, data: Path, program: str, *arguments: str, inherit: Sequence[int] = ()) -> bool:
        """Runs a program of PostgreSQL's as the server's account, and says whether it succeeded."""
        with _given_to_server(data) as (path, descriptor), self.log.open("a") as log:
            command, env = [str(self.programs / program), *arguments], ENVIRONMENT | {"PGDATA": path}
            options = _detached(log) | _server_account()
            return subprocess.call(command, env=env, pass_fds=[descriptor, *inherit], **options) == 0

    def _log_tail(self) -> str:
        return "\n".join([f"{self.log} ends:", *self.log.read_text(errors="replace").splitlines()[-5:]])

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, subprocess.CalledProcessError) as error:
            # On a full disk the server's log may have no room for the reason.
            if is_nearly_full(self.folder) or (mentions_no_space(str(error)) and not is_nearly_full(SOCKETS)):
                raise embedded_disk_error(self.home) from None
            if mentions_no_space(str(error)):
                raise file_disk_error(SOCKETS) from None
            raise WakewatchError(f"Cannot start the embedded database in {self.home}: {error}") from None


def is_vacant(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def _make_private(folder: Path) -> os.stat_result:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (found := folder.lstat()).st_uid != os.geteuid():
        raise OSError(f"{folder} belongs to another user. Run as that user, or take it with chown -R.")
    folder.chmod(0o700)
    return found


def _detached(output: Any) -> dict[str, Any]:
    """Options for a process that holds none of the command's pipes, and that Ctrl-C does not reach."""
    return {"stdout": output, "stderr": output, "cwd": "/", "start_new_session": True}


def _server_account() -> dict[str, Any]:
    """Options that run a process as `nobody` under root, since PostgreSQL refuses to run as root."""
    import pwd

    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def _given_to_server(folder: Path) -> Iterator[tuple[str, int]]:
    """Makes `folder` the server's alone. Gives the server's path to it, and a descriptor to pass on.

    For `nobody` that path leads through the descriptor, so that the folders above can stay private.
    """
    folder.chmod(0o700)
    if (account := _server_account()) and folder.stat().st_uid != account["user"]:
        subprocess.run(["chown", "-R", f"{account['user']}:{account['group']}", folder], check=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}" if account else str(folder), descriptor
    finally:
        os.close(descriptor)


def _admit_passwords(rules: Path) -> None:
    if TCP_RULES not in (text := rules.read_text()):
        # Through a draft, since a full disk would leave the file empty, and so shut everyone out.
        (draft := rules.with_suffix(".new")).write_text(TCP_RULES + text)
        os.chown(draft, rules.stat().st_uid, -1)
        draft.chmod(0o600)
        draft.replace(rules)


if __name__ == "__main__":  # the watchdog of a command that was killed
    EmbeddedServer(Path(sys.argv[1])).leave()
