"""Models, progress, verdicts and alerts, and the views on them."""

from wakewatch.store.schema import execute_sql_beside

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    execute_sql_beside(__file__)
