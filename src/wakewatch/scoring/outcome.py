"""What a scoring run did and could not do, and the savepoint that lets each detector fail alone."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from traceback import extract_tb

import psycopg

from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.store.locks import lock_holders
from wakewatch.store.models import UnusableModelError
from wakewatch.store.session import Connection


@dataclass
class Attempt:
    failed: bool = False
    locked: list[int] = field(default_factory=list)  # the vessels with an alert that could not be revised


@dataclass
class Outcome:
    windows: Counter[Detector] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)  # by detector or rule
    without_model: set[str] = field(default_factory=set)  # the detectors whose model could not be loaded
    locked: str | None = None  # who holds alerts that were to be revised
    missing_hours: list[datetime] = field(default_factory=list)

    def add(self, other: "Outcome") -> None:
        self.windows.update(other.windows)
        self.failures |= other.failures
        self.without_model |= other.without_model
        self.locked = other.locked or self.locked
        self.missing_hours = sorted({*self.missing_hours, *other.missing_hours})

    @contextmanager
    def attempt(self, connection: Connection, detector: str) -> Iterator[Attempt]:
        """Rolls back and notes a failure of the detector. A failure of the database ends the run."""
        attempt = Attempt()
        try:
            with connection.transaction():
                yield attempt
        except psycopg.errors.LockNotAvailable:
            cause = f"It waited too long for a lock. {lock_holders(connection)}"
        except psycopg.OperationalError:
            raise
        except WakewatchError as error:
            cause = str(error)
            self.without_model |= {detector} if isinstance(error, UnusableModelError) else set()
        except Exception as error:
            place = extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {place.name}, line {place.lineno}: {error}"
        else:
            self.locked = lock_holders(connection) if attempt.locked else self.locked
            return
        attempt.failed = True
        noun = "detector" if isinstance(detector, Detector) else "rule"
        self.failures[detector] = f"The {detector} {noun} is down, and will catch up once mended. {cause}"
