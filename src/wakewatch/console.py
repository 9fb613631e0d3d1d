"""Progress and messages go to standard error, which leaves standard output to data."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TaskID, TimeElapsedColumn

# Set by `./run` to the path that it was started by.
LAUNCHER_VARIABLE = "WAKEWATCH_LAUNCHER"

console = Console(stderr=True, highlight=False)


@contextmanager
def stage_progress(title: str) -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes a stage and the share of it done: a bar on a terminal, lines in a log."""
    bars: dict[str, TaskID] = {}
    quarters: dict[str, int] = {}
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:

        def on_progress(stage: str, done: float) -> None:
            if stage not in bars:
                bars[stage] = progress.add_task(f"{title}: {stage}", total=1)
            progress.update(bars[stage], completed=done)
            if not console.is_terminal and int(done * 4) > quarters.get(stage, -1):
                quarters[stage] = int(done * 4)
                console.out(f"{title}: {stage}, {done:.0%}")

        yield on_progress


def as_launched(message: str) -> str:
    """Words the commands that a message suggests in the way that this one was started."""
    launcher = os.environ.get(LAUNCHER_VARIABLE)
    prefix = f"{shlex.quote(launcher)} " if launcher else ""
    return re.sub(r"(`|Try: )(?=wakewatch )", lambda lead: lead[0] + prefix, message)


def printable(text: str) -> str:
    """Without the control characters by which a name or a note could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
