"""What the steps of all flows share."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

P = ParamSpec("P")
R = TypeVar("R")


def step(function: Callable[P, R]) -> Task[P, R]:
    """A Prefect task whose work is in the database, so that there is nothing to cache or persist."""
    return task(cache_policy=NO_CACHE, persist_result=False)(function)
