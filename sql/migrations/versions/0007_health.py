"""What a review covers, jumps across gaps, and the problems that health names."""

from wakewatch.store.schema import execute_sql_beside

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    execute_sql_beside(__file__)
