"""Whether the current model can be a new one's rival, and the hours on which the two are compared."""

from dataclasses import dataclass
from typing import Any

from wakewatch.config.settings import Settings
from wakewatch.detectors import Detector
from wakewatch.models.genetic import Genome
from wakewatch.models.promotion import Metrics
from wakewatch.models.registry import LEARNED
from wakewatch.periods import Period
from wakewatch.source.reader import Source
from wakewatch.store.models import REPLACE_IT, StoredModel, UnusableModelError, read_model
from wakewatch.store.session import Connection
from wakewatch.training.sampling import MOST_TEST_REPORTS, Sample, newest_slices, pull_sample, sample_of

MOST_HELD_OUT_SHARE = 0.5  # of the hours, so that the new model has the rest to train on


@dataclass(frozen=True)
class Comparison:
    period: Period
    sample: Sample
    rival_mark: Metrics
    held_out: bool  # whether the new model's training must leave out the period


def load_rival(connection: Connection, detector: Detector, current: StoredModel) -> Any:
    """Raises `UnusableModelError`, also where the search could not start from its chromosome."""
    model = read_model(connection, detector, current.version)
    genes = current.metrics.get("chromosome") if isinstance(current.metrics, dict) else None
    if not _belongs_to(LEARNED[detector].genome(), genes):
        raise UnusableModelError(current.version, "has no usable chromosome in its metrics", REPLACE_IT)
    return model


def _belongs_to(genome: Genome, genes: object) -> bool:
    """An unused gene is 0, so it is raised to its least value and then blanked again."""
    if not (isinstance(genes, list) and [type(gene) for gene in genes] == [int] * len(genome.low)):
        return False
    in_range = tuple(map(min, map(max, genes, genome.low), genome.high))
    return genome.blank_unused(in_range) == tuple(genes)


def find_comparison(
    settings: Settings,
    source: Source,
    detector: Detector,
    rival: Any,
    whole: Period,
    current: StoredModel,
    may_hold_out: bool,
) -> Comparison | None:
    """The fewest newest hours that have enough cases, or else the most cases. None if none can tell."""
    learned, own_settings, best = LEARNED[detector], getattr(settings, detector), None
    fair = learned.is_fair_on_seen_hours(rival, own_settings)
    share = 1 if fair else MOST_HELD_OUT_SHARE * may_hold_out
    for widenings, period in enumerate(newest_slices(source, whole, current.data_until, share)):
        sample = sample_of(source, period, MOST_TEST_REPORTS, settings.seed)
        mark = learned.validate(rival, pull_sample(settings, sample), own_settings)
        if mark.cases > (best.rival_mark.cases if best else 0):
            best = Comparison(period, sample, mark, held_out=may_hold_out and not (fair and widenings))
        if mark.cases >= learned.enough_cases:
            break
    return best
