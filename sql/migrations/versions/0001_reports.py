"""Reports and identities."""

from wakewatch.store.schema import execute_sql_beside

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_sql_beside(__file__)
