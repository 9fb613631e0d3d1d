"""The task that writes the daily report."""

from prefect import get_run_logger, task

from wakewatch.config.settings import current_settings
from wakewatch.report.files import write_daily_report
from wakewatch.tasks import TASK_OPTIONS


@task(**TASK_OPTIONS)
def report_on_last_day() -> str:
    get_run_logger().info(summary := write_daily_report(current_settings()))
    return summary
