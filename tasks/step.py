"""What the steps of all flows share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from wakewatch.db.engine import database, driver
from wakewatch.settings import Settings
from wakewatch.tasks.source import Connection

P = ParamSpec("P")
R = TypeVar("R")


def step(function: Callable[P, R]) -> Task[P, R]:
    """A Prefect task whose work is in the database, so that there is nothing to cache or persist."""
    return task(cache_policy=NO_CACHE, persist_result=False)(function)


@contextmanager
def connect(settings: Settings) -> Iterator[Connection]:
    """A connection that commits each statement, outside its `transaction()` blocks."""
    with database(settings) as engine, engine.connect() as connection:
        yield driver(connection.execution_options(isolation_level="AUTOCOMMIT"))
