"""The daily flow: report on the last day."""

from wakewatch.db.session import connect
from wakewatch.settings import current_settings
from wakewatch.tasks.health import read_health
from wakewatch.tasks.step import flow


@flow
def daily() -> str:
    with connect(current_settings()) as connection:
        return str(read_health(connection))
