"""Looks up what vessels have said of themselves: type, name, call sign and IMO number."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection

from wakewatch.models.ais.ships import UNKNOWN_CODES, Declarations, class_of
from wakewatch.models.columns import Ints
from wakewatch.periods import Period
from wakewatch.source.reader import Source
from wakewatch.sql import query
from wakewatch.store.session import execute

# When each column says something. The partial indexes have the same conditions.
SAID = {
    "name": "name IS NOT NULL",
    "call_sign": "call_sign IS NOT NULL",
    "imo": "imo IS NOT NULL",
    "ship_type": "ship_type > 0 AND ship_type <> ALL(%(unknown)s::smallint[])",
}


@dataclass(frozen=True)
class Identities:
    """They are looked up vessel by vessel, so always in our own database, where the indexes are ours."""

    connection: Connection
    source: Source

    def _table_of(self, *columns: str) -> str:
        """What the source does not tell is taken from what `ingest` loaded."""
        told = self.source.identities.columns if self.source.identities else {}
        return "wakewatch.identities" if any(each in told for each in columns) else "ais.identities"

    def _ask(self, statement: str, vessels: Ints, **values: object) -> list[tuple[Any, ...]]:
        tables = {"identities": self._table_of(*SAID), "types": self._table_of("ship_type")}
        rows = execute(
            self.connection, statement.format(**tables), vessels=vessels, unknown=UNKNOWN_CODES, **values
        )
        return [tuple(row) for row in rows]

    def copy(self, period: Period) -> None:
        """Brings our copy of the source's up to date for the period."""
        if self.source.identities:
            from wakewatch.source.identity_copy import copy_period

            copy_period(self.connection, self.source.reader, self.source.identities, period)

    def complete(self, period: Period, vessels: Ints) -> None:
        """Looks outside a copied period for those of these vessels that were never scored with a type."""
        if self.source.identities and self.source.identities is not self.source.positions:
            from wakewatch.source.identity_copy import copy_outside

            copy_outside(self.connection, self.source.reader, self.source.identities, period, vessels)

    def declarations(self, period: Period, vessels: Ints) -> Declarations:
        rows = self._ask(query("identities.types"), vessels, **vars(period))
        mmsi, time_s, code = np.array(rows, np.int64).reshape(-1, 3).T
        return Declarations(mmsi, time_s, class_of(code))

    def current(self, vessels: Ints, as_of: datetime) -> list[tuple[Any, ...]]:
        """MMSI, name, call sign, IMO number and type code."""
        nearest = query("identities.nearest")
        values = ", ".join(
            nearest.format(column=c, said=said, identities=self._table_of(c)) for c, said in SAID.items()
        )
        return self._ask(query("identities.current").format(values=values), vessels, until=as_of)

    def newly_typed(self) -> Ints:
        return np.array(self._ask(query("identities.newly_typed"), np.zeros(0, np.int64)), np.int64).ravel()

    def still_typed(self, vessels: Ints) -> tuple[Any, ...]:
        """How many of them were scored with a type, and how many of those still have one."""
        return self._ask(query("progress.still_typed"), vessels)[0]

    def outdated(self, heard: Ints, since: datetime, as_of: datetime) -> Ints:
        """The scored vessels whose stored identity is no longer right."""
        stored = set(self._ask(query("identities.stored"), heard, since=since))
        current = self.current(np.array([row[0] for row in stored], np.int64), as_of)
        return np.array([row[0] for row in current if row not in stored], np.int64)
