"""The upkeep flow: remove what the retention settings no longer keep."""

from wakewatch.settings import current_settings
from wakewatch.tasks.retention import prune_models, prune_reports, prune_runs, prune_verdicts
from wakewatch.tasks.step import flow


@flow
def upkeep() -> str:
    settings = current_settings()
    # Verdicts go before models, since a scored hour keeps its model.
    done = [prune_reports(settings), prune_verdicts(settings), prune_models(settings), prune_runs(settings)]
    return "\n".join(done)
