"""What reading the bureau's own tables needs: a copy of identities, and counts of late reports."""

from wakewatch.store.schema import execute_sql_beside

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    execute_sql_beside(__file__)
