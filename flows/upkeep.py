"""The upkeep flow: remove what the retention settings no longer keep."""

from prefect import flow

from wakewatch.config.settings import current_settings
from wakewatch.flows.hooks import announce
from wakewatch.monitoring.runs import recorded
from wakewatch.retention import prune_daily_reports, prune_models, prune_reports, prune_runs, prune_verdicts
from wakewatch.tasks.retention import apply_retention


@flow(persist_result=False, on_completion=[announce], on_failure=[announce])
def upkeep() -> str:
    with recorded(current_settings(), "upkeep") as run:
        # Verdicts go before models, since a scored hour keeps its model.
        steps = prune_daily_reports, prune_reports, prune_verdicts, prune_models, prune_runs
        run.result = summary = "\n".join(apply_retention(prune) for prune in steps)
    return summary
