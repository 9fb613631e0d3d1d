"""The runs that should not wait for their schedule: a first training, and the scoring after it."""

import time
from datetime import datetime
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

TRAINING, SCORING = "train/weekly", "score/hourly"
POLL_S = 3
# A failed training is repeated once the frontier has moved, after a pause that doubles. Older reports
# do not move the frontier, so after the longest pause it is repeated in any case.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 60, 12 * 3600


class FirstRuns:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.done = False
        self._training: UUID | None = None
        self._tried_frontier: datetime | None = None
        self._tried_at = self._looked_at = -float("inf")
        self._pause_s = 0
        self._said = ""

    def finish(self) -> None:
        while not self.done:
            self.advance()
            time.sleep(POLL_S)

    def advance(self) -> None:
        """Takes the next step, if one is due. What is away or wrong may be mended by the next call."""
        if self.done or time.monotonic() < self._looked_at + POLL_S:
            return
        self._looked_at = time.monotonic()
        try:
            if not self._is_training():
                self._start_what_is_due()
        except (WakewatchError, httpx.HTTPError) as error:
            self._say(f"The first runs have to wait: {error}")

    def _is_training(self) -> bool:
        if self._training:
            with get_client(sync_client=True) as client:
                try:
                    state = client.read_flow_run(self._training).state
                except ObjectNotFound:
                    state = None
            if state and not state.is_final():
                return True
            if state and not state.is_completed():
                self._say(f"The training gave no model, and will be tried on more reports. {state.message}")
            self._training, self._tried_at = None, time.monotonic()
        return False

    def _start_what_is_due(self) -> None:
        with connect(self.settings) as connection:
            trained = bool(current_models(connection))
        waited_s = time.monotonic() - self._tried_at
        if trained:
            self._start(SCORING, "Scoring what is due.")
            self.done = True
        elif waited_s >= self._pause_s:
            with open_source(self.settings) as source:
                frontier = find_frontier(source)
            if frontier is None:
                self._say(
                    "There are no reports yet. Training starts when some arrive: `wakewatch ingest FILE`."
                )
            elif frontier != self._tried_frontier or waited_s >= LONGEST_PAUSE_S:
                self._training = self._start(TRAINING, "There is no model yet. Training.")
                self._tried_frontier = frontier
                self._pause_s = min(2 * self._pause_s or FIRST_PAUSE_S, LONGEST_PAUSE_S)

    def _start(self, name: str, message: str) -> UUID | None:
        with get_client(sync_client=True) as client:
            try:
                run = client.create_flow_run_from_deployment(client.read_deployment_by_name(name).id)
            except ObjectNotFound:
                self._say(f"There is no deployment {name} to start.")
                return None
        self._say(message)
        return run.id

    def _say(self, message: str) -> None:
        if message != self._said:
            console.out(as_launched(message))
        self._said = message
