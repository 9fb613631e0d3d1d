"""The process that keeps the embedded server running for one command: `keeper.py PROGRAMS FOLDER [PORT]`.

It starts the server or joins it, prints the socket's folder, and waits on standard input, which ends
however the command does. The last keeper to leave stops the server. A keeper with a port also
opens the server there, and starts it again if it crashes.

Four file locks tell the state. Unlike a pid file, a lock neither outlives a crash nor follows a copy.

    gate.lock    held to join or to leave, so that keepers take turns
    users.lock   shared by all keepers
    server.lock  inherited by every process of the server; the file has its pid and socket folder
    port.lock    held by the keeper with a port; the file has the port, for whoever starts the server

It imports only the standard library, to start in milliseconds.
"""

import fcntl
import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

INITDB_OPTIONS = ("--username=postgres", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8")
LOCALE_OPTIONS = ("--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8")
# For bulk loads and scans. They go in postgresql.conf, so ALTER SYSTEM overrides them.
TUNING = (
    "shared_buffers=256MB",
    "max_wal_size=4GB",
    "work_mem=64MB",
    "maintenance_work_mem=256MB",
    "jit=off",
    "timezone=UTC",
    # Containers have only 64 MB of /dev/shm, which a parallel hash join overruns.
    "min_dynamic_shared_memory=128MB",
)
# The caller's PG* and locale variables must not reach the server.
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C", "PROJ_NETWORK": "OFF"}
LOOPBACK = "127.0.0.1"
# They go before initdb's rules, which refuse all of TCP.
TCP_RULES = f"host all postgres all reject\nhost postgres all {LOOPBACK}/32 scram-sha-256\n"
# A socket is named after its port. Commands always use this one, so under any other it is a link.
SOCKET_PORT = 5432
POLL_S, TEND_S = 0.01, 1
# Of one length, so that a single write replaces the record in server.lock.
RECORD_BYTES = 128
# A killed server's processes end as soon as they notice, which a busy one does only after its query.
REMAINS_TIMEOUT_S = 60
# An orderly stop writes at most shared_buffers to the disk.
STOP_TIMEOUT_S = 120
# A server whose recovery finds the disk full crashes and begins again, for ever.
FULL_DISK_BYTES, FULL_DISK_TIMEOUT_S = 2**20, 3
# The server cannot even start on a full disk. Deleting this file gives it room to recover and drop old weeks.
RESERVE_FILE, RESERVE_BYTES = "reserve", 64 * 2**20
# Exit codes of pg_isready.
ACCEPTING, NO_RESPONSE = 0, 2


class Keeper:
    def __init__(self, programs: Path, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid != os.geteuid():
            raise OSError(f"{folder} belongs to another user. Run as that user, or take it with chown -R.")
        folder.chmod(0o700)
        self.programs, self.folder = programs, folder
        self.gate, self.users, self.server, self.port = (
            os.open(folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
            for name in ("gate", "users", "server", "port")
        )
        self.own_port: int | None = None
        self.handed_over: list[int] = []
        # PostgreSQL refuses to run as root.
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def claim(self, port: int) -> None:
        """From now on, and while this keeper lives, the server starts with that port."""
        fcntl.flock(self.port, fcntl.LOCK_EX)
        with _holding(self.gate):
            if not is_vacant(port) and (_is_free(self.server) or self._open_port() != port):
                raise OSError(f"port {port} is taken. Choose another with --database-port.")
            os.pwrite(self.port, str(port).encode().ljust(RECORD_BYTES), 0)
        self.own_port = port

    def join(self) -> Path:
        """Returns the socket's folder once the server accepts connections."""
        with _holding(self.gate):
            alone = _is_free(self.users)
            fcntl.flock(self.users, fcntl.LOCK_SH)
            deadline = time.monotonic() + REMAINS_TIMEOUT_S
            while not _is_free(self.server):
                if os.fstat(self.server).st_size and self._ping() == ACCEPTING:
                    return self._recorded()[1]
                if time.monotonic() > deadline:
                    raise OSError(f"a server is still there but does not answer.\n{self._log_tail()}")
                time.sleep(POLL_S)
            # Commands that outlived their server reconnect if the socket stays where it was.
            if alone or not (sockets := self._recorded()[1]).is_dir():
                sockets = _new_socket_folder()
            try:
                self._start(sockets)
            except OSError:
                _remove(sockets)
                raise
            return sockets

    def tend(self) -> None:
        """Start a server that has crashed. Restart one that lacks the port, once no command would suffer."""
        with _holding(self.gate):
            if not _is_free(self.server) and self._open_port() != self.own_port and self._port_to_open():
                alone = _is_free(self.users)
                fcntl.flock(self.users, fcntl.LOCK_SH)
                if alone:
                    self._stop()
            if _is_free(self.server):
                sockets = self._recorded()[1]
                self._start(sockets if sockets.is_dir() else _new_socket_folder())

    def leave(self) -> None:
        with _holding(self.gate):
            fcntl.flock(self.users, fcntl.LOCK_UN)
            if not _is_free(self.users):
                return
            self._stop()
            _remove(self._recorded()[1])

    def _stop(self) -> None:
        """An orderly stop never ends if it comes while the server recovers from a crash.

        SIGQUIT then ends it at once. That loses nothing, since the next start recovers.
        """
        if (state := self._ping()) == NO_RESPONSE:
            return
        pid, deadline = self._recorded()[0], time.monotonic() + STOP_TIMEOUT_S
        os.kill(pid, signal.SIGINT if state == ACCEPTING else signal.SIGQUIT)
        while not _is_free(self.server):
            if time.monotonic() > deadline:  # it may have crashed just after the ping
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGQUIT)
                deadline = float("inf")
            time.sleep(POLL_S)

    def _port_to_open(self) -> int | None:
        """If another program has taken it, the server does without."""
        if self.own_port is None and _is_free(self.port):
            return None
        port = int(os.pread(self.port, RECORD_BYTES, 0) or 0)
        return port if port and is_vacant(port) else None

    def _open_port(self) -> int | None:
        """As the running server has it on record."""
        record = (self.folder / "data" / "postmaster.pid").read_text().splitlines()
        return int(record[3]) if LOOPBACK in record else None

    def _start(self, sockets: Path) -> None:
        data = self.folder / "data"
        with suppress(FileNotFoundError):
            (self.folder / "server.log").replace(self.folder / "previous.log")
        if not data.exists():
            self._create(data)
        (data / "postmaster.pid").unlink(missing_ok=True)
        _empty(sockets)
        if port := self._port_to_open():
            _admit_passwords(data / "pg_hba.conf")
            if port != SOCKET_PORT:
                (sockets / f".s.PGSQL.{SOCKET_PORT}").symlink_to(f".s.PGSQL.{port}")
        address = ("-h", LOOPBACK if port else "", "-p", str(port or SOCKET_PORT))
        server = self._spawn(
            "postgres", "-D", self._hand_over(data), "-k", self._hand_over(sockets), *address
        )
        os.pwrite(self.server, f"{server.pid} {sockets}".encode().ljust(RECORD_BYTES), 0)
        deadline = time.monotonic() + FULL_DISK_TIMEOUT_S
        while self._ping() != ACCEPTING:
            if server.poll() is not None:
                raise OSError(f"the server stopped.\n{self._log_tail()}")
            if time.monotonic() > deadline and shutil.disk_usage(self.folder).free < FULL_DISK_BYTES:
                server.send_signal(signal.SIGQUIT)
            time.sleep(POLL_S)
        _set_aside(self.folder / RESERVE_FILE)

    def _create(self, data: Path) -> None:
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        tuning = (f"--set={setting}" for setting in TUNING)
        if self._spawn("initdb", self._hand_over(draft), *INITDB_OPTIONS, *LOCALE_OPTIONS, *tuning).wait():
            raise OSError(f"initdb failed.\n{self._log_tail()}")
        draft.rename(data)

    def _hand_over(self, folder: Path) -> str:
        """Make `folder` the server's alone, and return a path by which the server can reach it."""
        folder.chmod(0o700)
        if self.account is None:
            return str(folder)
        if folder.stat().st_uid != self.account.pw_uid:
            subprocess.run(
                ["chown", "-R", f"{self.account.pw_uid}:{self.account.pw_gid}", folder], check=True
            )
        # An inherited descriptor leads into the folder without passing through its private parents.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        os.set_inheritable(descriptor, True)
        self.handed_over.append(descriptor)
        return f"/proc/self/fd/{descriptor}"

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        """Start a program as the server's account, holding server.lock for as long as it lives."""
        with (self.folder / "server.lock").open() as lock, (self.folder / "server.log").open("a") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.set_inheritable(lock.fileno(), True)
            process = subprocess.Popen(
                [self.programs / program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                close_fds=False,
                cwd="/",
                env=ENVIRONMENT,
                start_new_session=True,
                user=self.account.pw_uid if self.account else None,
                group=self.account.pw_gid if self.account else None,
                extra_groups=[] if self.account else None,
            )
        while self.handed_over:
            os.close(self.handed_over.pop())
        return process

    def _recorded(self) -> tuple[int, Path]:
        """The pid and the socket folder of the server that was started last."""
        pid, sockets = os.pread(self.server, RECORD_BYTES, 0).decode().split()
        return int(pid), Path(sockets)

    def _ping(self) -> int:
        command = [str(self.programs / "pg_isready"), "-q", "-U", "postgres", "-h", str(self._recorded()[1])]
        return subprocess.run(command, env=ENVIRONMENT).returncode

    def _log_tail(self) -> str:
        log = self.folder / "server.log"
        return "\n".join([f"{log} ends:", *log.read_text(errors="replace").splitlines()[-5:]])


@contextmanager
def _holding(lock: int) -> Iterator[None]:
    fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)


def _is_free(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    fcntl.flock(lock, fcntl.LOCK_UN)
    return True


def is_vacant(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def _admit_passwords(rules: Path) -> None:
    if TCP_RULES not in (text := rules.read_text()):
        # Through a draft, since a full disk would leave the file empty, and so shut everyone out.
        draft, owner = rules.with_suffix(".new"), rules.stat()
        draft.write_text(TCP_RULES + text)
        os.chown(draft, owner.st_uid, -1)
        draft.chmod(0o600)
        draft.replace(rules)


def _set_aside(reserve: Path) -> None:
    """Only where there is plenty of space, so that a reserve that the user has deleted stays free for use."""
    if sys.platform == "linux" and not reserve.exists():
        with suppress(OSError):
            if shutil.disk_usage(reserve.parent).free > 2 * RESERVE_BYTES:
                with reserve.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)


def _new_socket_folder() -> Path:
    """Not in the home or TMPDIR: a socket's path holds about 100 bytes.

    The outer folder stays the caller's, which keeps out other programs that run as `nobody`.
    """
    sockets = Path(tempfile.mkdtemp(prefix="wakewatch-", dir="/tmp")) / "socket"
    sockets.mkdir(mode=0o700)
    return sockets


def _empty(sockets: Path) -> None:
    for leftover in list(sockets.glob(".s.PGSQL.*")):
        leftover.unlink()


def _remove(sockets: Path) -> None:
    _empty(sockets)
    sockets.rmdir()
    sockets.parent.rmdir()


def main() -> None:
    # A supervisor that signals the whole process tree must still get an orderly stop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        keeper = Keeper(Path(sys.argv[1]), Path(sys.argv[2]))
        if sys.argv[3:]:
            keeper.claim(int(sys.argv[3]))
        sockets = keeper.join()
    except (OSError, KeyError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    try:
        print(sockets, flush=True)
        while not select.select([sys.stdin], [], [], TEND_S if keeper.own_port else None)[0]:
            with suppress(OSError):  # server.log has the reason, and the next turn tries again
                keeper.tend()
    finally:
        keeper.leave()


if __name__ == "__main__":
    main()
