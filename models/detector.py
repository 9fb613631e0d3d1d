"""The interface of a detector: anything that turns ship reports into alerts.

There are two sorts. A `Rule` needs no training. A `LearnedDetector` trains a model, which is stored in the
database. registry.py lists them all, and docs/contributing.md shows how to add one.

Every command imports the registry, so a detector imports slow libraries only inside its methods.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar
from zoneinfo import ZoneInfo

from wakewatch.models.episodes import Episodes
from wakewatch.models.progress import OnProgress, silent
from wakewatch.models.settings import Section

if TYPE_CHECKING:
    from wakewatch.models.ais.gaps import GapEdges
    from wakewatch.models.ais.history import History
    from wakewatch.models.ais.zones import Zone
    from wakewatch.models.alerts import Alert
    from wakewatch.models.columns import Floats
    from wakewatch.models.genetic import Chromosome, Genome
    from wakewatch.models.packing import Files
    from wakewatch.models.promotion import Metrics

Model = TypeVar("Model")
OwnSettings = TypeVar("OwnSettings", bound=Section)
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Context:
    """The reports that can decide a finding. Scoring reads them, and scores again when they change."""

    # How far before and after the finding's start they can lie. The defaults suit a rule that looks half an
    # hour back and an hour ahead along a track, since a step also depends on the reports round it.
    before_min: int = 60
    after_min: int = 82
    other_vessels: bool = False  # whether a finding on one vessel depends on the reports of others
    gap_edges: bool = False  # whether it needs the positions on both sides of a gap, however long the gap is


class Detector(ABC):
    name: ClassVar[str]  # in settings, messages and the database
    settings: ClassVar[type[Section]] = Section  # if it declares any, they are the table [NAME]

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of its alerts."""
        return (self.name,)

    @property
    def context(self) -> Context:
        return Context()

    @property
    def episodes(self) -> Episodes:
        """How its findings are joined into alerts, and what a review of one covers."""
        return Episodes()


@dataclass(frozen=True)
class RuleInput:
    history: History  # the reports of the hours that are due, with their context
    until: datetime  # how far those reports were read
    zones: Sequence[Zone] = ()
    time_zone: ZoneInfo = field(default=ZoneInfo("UTC"))  # the bureau's
    settings: Any = None  # an instance of the rule's own `settings`
    gap_edges: GapEdges | None = None  # if its context asks for them


class Rule(Detector):
    """A detector that needs no training, with one kind of alert. `rules.NAME = false` switches it off."""

    @abstractmethod
    def find(self, given: RuleInput) -> Iterable[Alert]:
        """Scoring keeps each finding for the clock hour in which it starts, and joins them into alerts."""


class Cluster(Protocol):
    """Other machines, which can read the same reports."""

    def map(
        self, function: Callable[[Callable[[], History], Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Calls the function on a worker for each item. Its first argument reads the training's history."""


@dataclass(frozen=True)
class TrainingJob(Generic[OwnSettings]):
    history: History
    settings: OwnSettings
    seed: int
    earlier_winners: Sequence[Chromosome] = ()  # which join the first generation of the search
    on_progress: OnProgress = field(default=silent)
    cluster: Cluster | None = None


@dataclass(frozen=True)
class TrainingResult(Generic[Model]):
    model: Model
    record: dict[str, Any]  # what was measured, which is stored with the model as JSON
    summary: str  # the same in a sentence or two


class LearnedDetector(Detector, Generic[OwnSettings, Model]):
    """A detector with a model. Each has tables of verdicts of its own, which `scoring/` writes."""

    # Covers the files and the features that they were trained on. A change to either needs a new number.
    format: ClassVar[int]
    enough_cases: ClassVar[int]  # for `validate` to tell two models apart

    @abstractmethod
    def train(self, job: TrainingJob[OwnSettings]) -> TrainingResult[Model]: ...

    @abstractmethod
    def save(self, model: Model) -> Files: ...

    @abstractmethod
    def load(self, files: Files) -> Model:
        """Raises an exception if a file is missing or damaged."""

    @abstractmethod
    def predict(self, model: Model, history: History) -> Floats:
        """Its scores for all windows, by which a stored model is checked against the trained one."""

    @abstractmethod
    def validate(self, model: Model, history: History, settings: OwnSettings) -> Metrics:
        """How it does on this traffic. Any two models get the same test."""

    @abstractmethod
    def recorded_metrics(self, record: dict[str, Any]) -> Metrics:
        """How it did on the held-out vessels of its own training."""

    @abstractmethod
    def genome(self) -> Genome:
        """The choices that its genetic search makes."""

    def is_fair_on_seen_hours(self, current: Model, settings: OwnSettings) -> bool:
        """Whether a model has no advantage on the hours that it trained on."""
        return False
