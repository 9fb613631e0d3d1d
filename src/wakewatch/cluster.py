"""Spreads work over Dask workers, which run the same code and read the database themselves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import TYPE_CHECKING, Any
from uuid import uuid4
from zlib import crc32

import numpy as np

from wakewatch.config.settings import NotifySettings, Settings
from wakewatch.errors import UnreachableError
from wakewatch.periods import Period
from wakewatch.scoring.batch import score_due
from wakewatch.scoring.outcome import Outcome
from wakewatch.source.identities import Identities
from wakewatch.source.reader import open_source
from wakewatch.store.session import connect
from wakewatch.training.sampling import Sample, pull_sample

if TYPE_CHECKING:
    from wakewatch.models.anomaly.examples import Examples
    from wakewatch.models.anomaly.lessons import Lesson, Taught

CONNECT_S, WORKERS_WAIT_S = 15, 120
POLL_S = 5

_examples: dict[str, "Examples"] = {}
_gathering = Lock()


def score_shards(settings: Settings, batch: Period, unusable: list[int]) -> list[Outcome]:
    """One shard of the vessels for each worker. A killed worker's is rolled back, and goes to another."""
    with _client(settings) as client:
        shards = len(client.nthreads())
        jobs = [(_portable(settings), batch, unusable, shard, shards) for shard in range(shards)]
        return _run(client, _score_shard, jobs)


def _score_shard(settings: Settings, batch: Period, unusable: list[int], shard: int, shards: int) -> Outcome:
    with connect(settings) as connection, open_source(settings) as source:
        return score_due(Identities(connection, source), settings, batch, unusable, shard, shards)


def give_lessons(
    settings: Settings, sample: Sample, lessons: Sequence["Lesson"], examples: "Examples"
) -> list["Taught"] | None:
    """None if late reports or new reviews gave a worker other examples, and so maybe held-out vessels."""
    with _client(settings) as client:
        digest = _digest(examples)
        taught = _run(
            client, _give_lesson, [(_portable(settings), sample, lesson, digest) for lesson in lessons]
        )
    return taught if all(taught) else None


def _digest(examples: "Examples") -> int:
    """Of whole numbers only, since other processors round differently."""
    return crc32(np.array([examples.windows.mmsi, examples.windows.minute, examples.kind], np.int64).data)


def _give_lesson(settings: Settings, sample: Sample, lesson: "Lesson", digest: int) -> "Taught | None":
    from wakewatch.models.anomaly.lessons import give
    from wakewatch.models.anomaly.material import gather

    training = lesson.schedule.effort.name
    with _gathering:
        if training not in _examples:
            _examples.clear()
            rng = np.random.default_rng(settings.seed)
            _examples[training] = gather(pull_sample(settings, sample), settings.anomaly, rng).training
        examples = _examples[training]
    return give(lesson, examples) if _digest(examples) == digest else None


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
