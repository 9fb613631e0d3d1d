"""Spreads work over Dask workers, which run the same code and read the database themselves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from wakewatch.config.settings import NotifySettings, Settings
from wakewatch.errors import UnreachableError
from wakewatch.models.ais.history import History
from wakewatch.models.detector import Item, Result
from wakewatch.periods import Period
from wakewatch.scoring.batch import score_due
from wakewatch.scoring.outcome import Outcome
from wakewatch.source.identities import Identities
from wakewatch.source.reader import open_source
from wakewatch.store.session import connect
from wakewatch.training.sampling import Sample, pull_sample

CONNECT_S, WORKERS_WAIT_S = 15, 120
POLL_S = 5


def score_shards(settings: Settings, batch: Period, unusable: list[int]) -> list[Outcome]:
    """One shard of the vessels for each worker. A killed worker's is rolled back, and goes to another."""
    with _client(settings) as client:
        shards = len(client.nthreads())
        jobs = [(_portable(settings), batch, unusable, shard, shards) for shard in range(shards)]
        return _run(client, _score_shard, jobs)


def _score_shard(settings: Settings, batch: Period, unusable: list[int], shard: int, shards: int) -> Outcome:
    with connect(settings) as connection, open_source(settings) as source:
        return score_due(Identities(connection, source), settings, batch, unusable, shard, shards)


@dataclass(frozen=True)
class DaskCluster:
    """Runs the parts of a training on workers, each of which can read the training's sample of reports."""

    settings: Settings
    sample: Sample

    def map(
        self, function: Callable[[Callable[[], History], Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        read_history = partial(pull_sample, _portable(self.settings), self.sample)
        with _client(self.settings) as client:
            return _run(client, function, [(read_history, item) for item in items])


def _portable(settings: Settings) -> Settings:
    return settings.model_copy(
        update={"home": settings.home.expanduser().resolve(), "notify": NotifySettings()}
    )


@contextmanager
def _client(settings: Settings) -> Iterator[Any]:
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


def _run(client: Any, function: Any, jobs: list[tuple[Any, ...]]) -> list[Any]:
    """Dask would wait for good if the last worker died, with the scorer's lock held."""
    futures = [client.submit(function, *job, key=f"{function.__name__.strip('_')}-{uuid4()}") for job in jobs]
    for future in futures:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=POLL_S)
            _await_worker(client)
    return client.gather(futures)
