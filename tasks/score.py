"""The tasks that score what is due, a batch at a time, and record what could not be done."""

from prefect import get_run_logger, task

from wakewatch.config.settings import current_settings
from wakewatch.scoring.batch import next_batch, score_batch
from wakewatch.scoring.evidence import keep_evidence
from wakewatch.scoring.outcome import Outcome
from wakewatch.scoring.planning import Plan
from wakewatch.scoring.shards import score_shards
from wakewatch.source.connections import open_connections
from wakewatch.store.late_reports import describe_late_reports
from wakewatch.store.models import current_models
from wakewatch.store.session import connect
from wakewatch.tasks import TASK_OPTIONS


@task(**TASK_OPTIONS)
def score_next_batch(so_far: Outcome) -> Outcome | None:
    """A run takes each due hour once, whether or not all of it can be scored. None if no hour is left."""
    settings, unusable, outcome = current_settings(), so_far.unusable_versions, Outcome()
    with open_connections(settings, as_scorer=True) as connections:
        if batch := next_batch(connections.store, so_far.until, unusable):
            for shard_outcome in score_shards(settings, batch, unusable) if settings.dask_scheduler else []:
                outcome.add(shard_outcome)
            # This takes what workers leave: the rules that need all vessels, and whatever failed there.
            outcome.failures.clear()
            outcome.add(score_batch(connections, settings, batch, unusable))
        keep_evidence(connections)
    if batch:
        get_run_logger().info(
            f"From {batch.since} to {batch.until}: read {outcome.reports:,} reports, scored "
            f"{outcome.windows.total():,} windows and raised {outcome.new_alerts:,} alerts."
        )
    return outcome if batch else None


@task(**TASK_OPTIONS)
def record_outcome(plan: Plan, outcome: Outcome) -> str:
    """Tells `reporting.health` what the run could not do. Returns a summary of the run."""
    with connect(current_settings()) as connection:
        problems, late = outcome.record(connection), describe_late_reports(connection)
        counts = " and ".join(f"{count:,} {name} windows" for name, count in outcome.windows.items())
        if not current_models(connection):
            counts = "with the rules alone, until `wakewatch train` makes a model"
    for problem in problems:
        get_run_logger().warning(problem)
    done = f"Scored {counts or 'nothing new'}, up to {plan.frontier:%Y-%m-%d %H:%M:%S} UTC."
    return "\n".join([" ".join(filter(None, [done, *plan.remarks, late])), *problems])
