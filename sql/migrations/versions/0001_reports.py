"""Reports and identities."""

from wakewatch.db.schema import execute_sql_beside

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_sql_beside(__file__)
