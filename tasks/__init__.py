"""Prefect tasks, and nothing else.

Each opens its own connections, so that Prefect can try it again when a server was away, and logs what it did.
"""

from typing import Any

from prefect import Task
from prefect.client.schemas.objects import State, TaskRun

from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError


def _server_was_away(task: Task[..., Any], run: TaskRun, state: State) -> bool:
    return isinstance(state.data, UnreachableError)


_pauses_s = list(Settings().retry_after_s)
TASK_OPTIONS: dict[str, Any] = {
    "persist_result": False,  # the work is in the database, so there is nothing to cache
    "retries": len(_pauses_s),
    "retry_delay_seconds": _pauses_s or None,
    "retry_condition_fn": _server_was_away,
}
