"""Scores a batch on Dask workers, each of which takes a share of the vessels."""

from wakewatch.cluster import dask_client, for_workers, run_on_workers
from wakewatch.config.settings import Settings
from wakewatch.periods import Period
from wakewatch.scoring.batch import Shard, score_batch
from wakewatch.scoring.outcome import Outcome
from wakewatch.source.connections import open_connections


def score_shards(settings: Settings, batch: Period, unusable: set[int]) -> list[Outcome]:
    with dask_client(settings) as client:
        count = len(client.nthreads())
        jobs = [(for_workers(settings), batch, unusable, Shard(number, count)) for number in range(count)]
        return run_on_workers(client, _score_shard, jobs)


def _score_shard(settings: Settings, batch: Period, unusable: set[int], shard: Shard) -> Outcome:
    with open_connections(settings) as connections:
        return score_batch(connections, settings, batch, unusable, shard)
