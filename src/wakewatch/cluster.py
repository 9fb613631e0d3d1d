"""Runs a function on Dask workers, which have the same code and read the database themselves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from uuid import uuid4

from wakewatch.config.settings import NotifySettings, Settings
from wakewatch.errors import UnreachableError

CONNECT_S, WORKERS_WAIT_S = 15, 120
POLL_S = 5

Result = TypeVar("Result")


def for_workers(settings: Settings) -> Settings:
    """With a home that does not depend on the working directory, and without the secrets for notices."""
    return settings.model_copy(
        update={"home": settings.home.expanduser().resolve(), "notify": NotifySettings()}
    )


@contextmanager
def dask_client(settings: Settings) -> Iterator[Any]:
    from prefect_dask.client import PrefectDaskClient

    try:
        client: Any = PrefectDaskClient(settings.dask_scheduler, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UnreachableError(
            f"The Dask scheduler does not answer: {error}. Start it, or unset dask_scheduler."
        ) from None
    with client:
        _await_worker(client)
        yield client


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKERS_WAIT_S)
    except TimeoutError:
        raise UnreachableError(
            "The Dask scheduler has no worker. Start one, or unset dask_scheduler."
        ) from None


def run_on_workers(
    client: Any, function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]
) -> list[Result]:
    """Each job is the arguments of one call. A killed worker's job goes to another.

    Dask would wait for good if the last worker died, with the scorer's lock held.
    """
    futures = [client.submit(function, *job, key=f"{function.__name__.strip('_')}-{uuid4()}") for job in jobs]
    for future in futures:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=POLL_S)
            _await_worker(client)
    return client.gather(futures)
