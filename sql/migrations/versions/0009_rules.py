"""The rule `dark` keeps its findings and its progress as the other rules do."""

from wakewatch.store.schema import execute_sql_beside

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    execute_sql_beside(__file__)
