"""The task that decides what is due for scoring."""

from datetime import datetime

from prefect import get_run_logger, task

from wakewatch.config.settings import current_settings
from wakewatch.errors import WakewatchError
from wakewatch.periods import Period
from wakewatch.scoring.batch import replace_unusable_models
from wakewatch.scoring.planning import Plan, plan, plan_again
from wakewatch.source.connections import open_connections
from wakewatch.store.models import current_models
from wakewatch.tasks import TASK_OPTIONS


@task(**TASK_OPTIONS)
def plan_scoring(
    until: datetime | None, again: Period | None = None, drop_empty: bool = False
) -> Plan | None:
    """What is new or changed, and all of the period `again`. None where there are no reports yet."""
    settings = current_settings()
    with open_connections(settings, as_scorer=True) as connections:
        planned = (
            plan(connections, settings, None, again) if drop_empty else plan(connections, settings, until)
        )
        if planned:
            if again:
                plan_again(connections, again, drop_empty)
            replace_unusable_models(connections.store)
        elif not current_models(connections.store):
            raise WakewatchError(
                "There are no reports to score, and there is no model yet. Load reports with "
                "`wakewatch ingest FILE`, then run `wakewatch train`."
            )
    get_run_logger().info("The feed has reached %s.", planned.frontier if planned else "no time yet")
    return planned
