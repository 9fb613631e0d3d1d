"""The task that applies one retention setting."""

from collections.abc import Callable

from prefect import get_run_logger, task

from wakewatch.config.settings import Settings, current_settings
from wakewatch.tasks import TASK_OPTIONS


@task(**TASK_OPTIONS)
def apply_retention(prune: Callable[[Settings], str]) -> str:
    get_run_logger().info(summary := prune(current_settings()))
    return summary
