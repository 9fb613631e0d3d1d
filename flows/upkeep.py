"""The upkeep flow: remove what the retention settings no longer keep."""

from wakewatch.config.settings import current_settings
from wakewatch.tasks.retention import (
    prune_daily_reports,
    prune_models,
    prune_reports,
    prune_runs,
    prune_verdicts,
)
from wakewatch.tasks.step import flow


@flow
def upkeep() -> str:
    settings = current_settings()
    # Verdicts go before models, since a scored hour keeps its model.
    steps = prune_daily_reports, prune_reports, prune_verdicts, prune_models, prune_runs
    return "\n".join(prune(settings) for prune in steps)
