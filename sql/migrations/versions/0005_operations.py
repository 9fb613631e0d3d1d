"""Runs, health, notices, and why each model was or was not promoted."""

from wakewatch.store.schema import execute_sql_beside

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    execute_sql_beside(__file__)
