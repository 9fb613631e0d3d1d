"""The daily flow: report on the last day."""

from wakewatch.config.settings import current_settings
from wakewatch.report.files import write_daily_report
from wakewatch.tasks.step import flow


@flow
def daily() -> str:
    return write_daily_report(current_settings())
