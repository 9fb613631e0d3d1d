"""Makes Prefect's tasks and flows of plain functions, unless the command line runs them with no server."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import psycopg
from sqlalchemy.exc import OperationalError

from wakewatch import orchestration
from wakewatch.config.settings import current_settings
from wakewatch.errors import UnreachableError
from wakewatch.monitoring.runs import recorded

P = ParamSpec("P")
R = TypeVar("R")

PASSING_FAULTS = psycopg.OperationalError, OperationalError, UnreachableError


def step(function: Callable[P, R]) -> Callable[P, R]:
    """A task whose work is in the database, so that there is nothing to cache or persist."""
    if not orchestration.uses_prefect:
        return function
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    return task(cache_policy=NO_CACHE, persist_result=False)(function)


def flow(function: Callable[P, R]) -> Callable[P, R]:
    """A flow whose runs are recorded. Under Prefect it outlasts passing faults, and leaves an artifact."""
    name = function.__name__

    @wraps(function)
    def plain(*args: P.args, **kwargs: P.kwargs) -> R:
        with recorded(current_settings(), name) as run:
            run.outcome = result = function(*args, **kwargs)
        return result

    if not orchestration.uses_prefect:
        return plain
    import prefect
    from prefect.artifacts import create_markdown_artifact

    @wraps(function)
    def orchestrated(*args: P.args, **kwargs: P.kwargs) -> R:
        settings = current_settings()
        # The whole flow is tried again, since its steps share a connection and its lock.
        attempt = cast("Any", step(function)).with_options(
            retries=len(settings.retry_after_s),
            retry_delay_seconds=list(settings.retry_after_s) or None,
            retry_condition_fn=lambda _task, _run, state: isinstance(state.data, PASSING_FAULTS),
        )
        run = None
        try:
            with recorded(settings, name) as run:
                run.outcome = result = attempt(*args, **kwargs)
        finally:
            # Indented, so that Markdown leaves a ship's name as text.
            lines = [f"    {line}" for line in (run.message if run else "").splitlines()]
            create_markdown_artifact("\n".join([f"# {name}", "", *lines]), key=name)
        return result

    return cast("Callable[P, R]", prefect.flow(name=name, persist_result=False)(orchestrated))
