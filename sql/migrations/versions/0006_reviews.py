"""Reviews, silences, zones and rules, and the views for the bureau's reports."""

from wakewatch.store.schema import execute_sql_beside

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    execute_sql_beside(__file__)
