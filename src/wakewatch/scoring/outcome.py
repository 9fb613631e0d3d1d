"""What a scoring run did and could not do, and the savepoint that lets each detector fail alone."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from traceback import extract_tb

import psycopg
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.models.registry import LEARNED
from wakewatch.periods import HOUR, LONG_AGO, Period
from wakewatch.scoring.losses import describe_loss, what_to_do
from wakewatch.store.alerts import Written
from wakewatch.store.engine import lock_holders
from wakewatch.store.models import UnusableModelError
from wakewatch.store.problems import Problem, record_problems
from wakewatch.store.session import transaction


@dataclass
class Outcome:
    until: datetime = LONG_AGO  # the end of the last batch
    reports: int = 0
    windows: Counter[str] = field(default_factory=Counter)  # by learned detector
    new_alerts: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # by detector
    unusable_versions: set[int] = field(default_factory=set)  # the models that could not be loaded
    locked_by: str | None = None  # who holds alerts that were to be revised
    missing_hours: set[datetime] = field(default_factory=set)

    def add(self, other: "Outcome") -> None:
        self.until = max(self.until, other.until)
        self.reports += other.reports
        self.windows.update(other.windows)
        self.new_alerts += other.new_alerts
        self.failures |= other.failures
        self.unusable_versions |= other.unusable_versions
        self.locked_by = other.locked_by or self.locked_by
        self.missing_hours |= other.missing_hours

    def attempt(self, connection: Connection, detector: str, write: Callable[[], Written]) -> Written | None:
        """A failure of the detector is rolled back and noted, and gives None. The database's is raised."""
        try:
            with transaction(connection):
                written = write()
        except psycopg.errors.LockNotAvailable:
            cause = f"It waited too long for a lock. {lock_holders(connection)}"
        except psycopg.OperationalError:
            raise
        except WakewatchError as error:
            cause = str(error)
            self.unusable_versions |= {error.version} if isinstance(error, UnusableModelError) else set()
        except Exception as error:
            place = extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {place.name}, line {place.lineno}: {error}"
        else:
            self.windows.update({detector: written.windows} if detector in LEARNED else {})
            self.new_alerts += written.new_alerts
            self.locked_by = lock_holders(connection) if written.locked_vessels else self.locked_by
            return written
        noun = "detector" if detector in LEARNED else "rule"
        self.failures[detector] = f"The {detector} {noun} is down, and will catch up once mended. {cause}"
        return None

    def record(self, connection: Connection) -> list[str]:
        """Tells `reporting.health` what the run could not do, and returns that in words."""
        missing, locked = {}, {}
        if hours := sorted(self.missing_hours):
            missing["due"] = f"{describe_loss(hours)} {what_to_do(Period(hours[0], hours[-1] + HOUR))}"
        if self.locked_by:
            locked["alerts"] = f"Some alerts are locked, and wait for a later run. {self.locked_by}"
        record_problems(connection, Problem.DETECTOR_DOWN, self.failures)
        record_problems(connection, Problem.MISSING_REPORTS, missing)
        record_problems(connection, Problem.LOCKED, locked)
        return [*self.failures.values(), *missing.values(), *locked.values()]
