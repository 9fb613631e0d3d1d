"""A program that cannot outlive the one that started it, and whose own children cannot outlive it.

A starter that is killed cannot clean up, so this file runs as a script between the two. It leads the process
group, and ends the whole group when the program exits or when the starter's pipe closes.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE

GRACE_S, POLL_S = 10, 0.1
# So that a program that fails as it starts does not take up the processor.
MIN_RESTART_INTERVAL_S = 10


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
        time.sleep(max(0, self._started_at + MIN_RESTART_INTERVAL_S - time.monotonic()))
        self._started_at = time.monotonic()
        command = [sys.executable, "-I", "-S", __file__, *self.command]
        self._leader = subprocess.Popen(
            command, stdin=PIPE, stdout=DEVNULL, pass_fds=[self.lock], start_new_session=True
        )

    def stop(self) -> None:
        if self._leader:
            self._leader.communicate()
            with suppress(ProcessLookupError, PermissionError):  # in case the leader itself was killed
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader = None


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        program = subprocess.Popen(sys.argv[1:], stdin=DEVNULL)
        while program.poll() is None:
            if select.select([sys.stdin], [], [], POLL_S)[0]:
                os.killpg(os.getpid(), signal.SIGTERM)
                program.wait(GRACE_S)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
