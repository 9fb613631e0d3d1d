"""The rows that `ingest` skipped."""

from wakewatch.store.schema import execute_sql_beside

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    execute_sql_beside(__file__)
