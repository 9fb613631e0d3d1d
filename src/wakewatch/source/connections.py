"""The two connections that most work needs: to wakewatch's own database, and to the source of reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.ais.history import History
from wakewatch.models.ais.tracks import clean
from wakewatch.models.columns import run_starts
from wakewatch.periods import Period
from wakewatch.source.identities import Identities
from wakewatch.source.reader import Source, open_source
from wakewatch.store.session import connect, run


@dataclass(frozen=True)
class Connections:
    store: Connection
    source: Source

    @property
    def identities(self) -> Identities:
        return Identities(self.store, self.source)

    def pull_history(self, periods: list[Period], share: float = 1) -> History:
        """The reports of these periods, which are in order, for a share of all vessels, with their types."""
        reports = clean(self.source.reports(periods, None, share))
        heard, whole = reports.mmsi[run_starts(reports.mmsi)], Period(periods[0].since, periods[-1].until)
        on_each_row = self.source.identities is self.source.positions
        for period in periods if on_each_row else [whole]:
            self.identities.copy(period)
        self.identities.complete(whole, heard)
        return History(reports, self.identities.declarations(whole, heard))


@contextmanager
def open_connections(settings: Settings, as_scorer: bool = False) -> Iterator[Connections]:
    """A scorer waits for any other. Its lock ends with the connection, so a killed one holds up no one."""
    with connect(settings) as store:
        if as_scorer:
            run(store, "progress.lock")
        with open_source(settings) as source:
            yield Connections(store, source)
