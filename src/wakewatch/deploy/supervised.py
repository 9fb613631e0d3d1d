"""A program that cannot outlive the one that started it, and whose own children cannot outlive it.

Between the two stands this file, run as a script. It leads the process group, and ends the whole group when
the program exits or standard input closes, which it does however the starter ends.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

GRACE_S = 10
POLL_S = 0.1
# So that a program that fails as it starts does not take up the processor.
LEAST_LIFE_S = 10


class Supervised:
    def __init__(self, command: Sequence[str], lock: int) -> None:
        """The descriptor `lock` stays open for as long as any of the group may be alive."""
        self.command, self.lock = command, lock
        self._leader: subprocess.Popen[bytes] | None = None
        self._started_at = -float("inf")

    @property
    def alive(self) -> bool:
        return self._leader is not None and self._leader.poll() is None

    def start(self) -> None:
        self.stop()
        time.sleep(max(0, self._started_at + LEAST_LIFE_S - time.monotonic()))
        self._started_at = time.monotonic()
        self._leader = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, *self.command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[self.lock],
            start_new_session=True,
        )

    def stop(self) -> None:
        if leader := self._leader:
            assert leader.stdin is not None
            leader.stdin.close()
            leader.wait()
            # In case the leader itself was killed.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, signal.SIGKILL)
            self._leader = None


def _lead(command: Sequence[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        while program.poll() is None:
            if select.select([sys.stdin], [], [], POLL_S)[0]:
                os.killpg(os.getpid(), signal.SIGTERM)
                program.wait(GRACE_S)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _lead(sys.argv[1:])
