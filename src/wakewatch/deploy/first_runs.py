"""Starts the runs that should not wait for their schedule: a first training, and the scoring after it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from uuid import UUID

import httpx
from prefect import get_client
from prefect.exceptions import ObjectNotFound

from wakewatch.config.settings import Settings
from wakewatch.console import as_launched, console
from wakewatch.errors import WakewatchError
from wakewatch.source.frontier import find_frontier
from wakewatch.source.reader import open_source
from wakewatch.store.models import current_models
from wakewatch.store.session import connect

POLL_S = 3
# A failed training is repeated once the frontier has moved, after a pause that doubles. Older reports
# do not move the frontier, so after the longest pause it is repeated in any case.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 60, 12 * 3600


def start_first_runs(settings: Settings, sleep: Callable[[float], None] = time.sleep) -> None:
    """Returns once there is a model, and scoring has been started."""
    tried_frontier, tried_at, pause_s = None, -float("inf"), 0
    while True:
        try:
            with connect(settings) as connection:
                if current_models(connection):
                    _start("score/hourly", "Scoring what is due.")
                    return
            if (waited_s := time.monotonic() - tried_at) >= pause_s:
                with open_source(settings) as source:
                    frontier = find_frontier(source)
                if frontier is None:
                    _say("There are no reports yet. Training starts when some arrive: `wakewatch ingest`.")
                elif frontier != tried_frontier or waited_s >= LONGEST_PAUSE_S:
                    if training := _start("train/weekly", "There is no model yet. Training."):
                        _wait_for(training, sleep)
                    tried_frontier, tried_at = frontier, time.monotonic()
                    pause_s = min(2 * pause_s or FIRST_PAUSE_S, LONGEST_PAUSE_S)
                    continue
        except (WakewatchError, httpx.HTTPError) as error:
            _say(f"The first runs have to wait: {error}")
        sleep(POLL_S)


def _start(deployment: str, message: str) -> UUID | None:
    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        run = client.create_flow_run_from_deployment(client.read_deployment_by_name(deployment).id)
        _say(message)
        return run.id
    _say(f"There is no deployment {deployment} to start.")
    return None


def _wait_for(training: UUID, sleep: Callable[[float], None]) -> None:
    state = None
    with suppress(ObjectNotFound):  # someone deleted the run
        while not (state and state.is_final()):
            sleep(POLL_S)
            with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
                state = client.read_flow_run(training).state
        if not state.is_completed():
            _say(f"The training gave no model, and will be tried on more reports. {state.message}")


@lru_cache(maxsize=1)  # so that a message is not repeated at each look
def _say(message: str) -> None:
    console.out(as_launched(message))
