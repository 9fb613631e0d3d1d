"""The daily flow: report on the last day."""

from prefect import flow

from wakewatch.config.settings import current_settings
from wakewatch.flows.hooks import announce
from wakewatch.monitoring.runs import recorded
from wakewatch.tasks.report import report_on_last_day


@flow(persist_result=False, on_completion=[announce], on_failure=[announce])
def daily() -> str:
    with recorded(current_settings(), "daily") as run:
        run.result = summary = report_on_last_day()
    return summary
