"""Tells someone of new problems and of new alerts with a high score, each once.

An item is recorded as told only after a message that names it was accepted. No transaction stays open while
a message is on its way.
"""

import psycopg

from wakewatch.config.settings import NotifySettings, Settings
from wakewatch.monitoring.health import read_health
from wakewatch.monitoring.notice_delivery import SENDING_S, Item, deliver
from wakewatch.sql import query
from wakewatch.store.full_disk import full_disk_message
from wakewatch.store.session import Connection, connect

MOST_ALERTS = 1000  # in one turn
LONGEST_WAIT_S = SENDING_S + 10  # for the database, and for another sender's turn to end
UNREADABLE_HEALTH = "unreadable health"


def notify(settings: Settings, failure: str | None) -> None:
    """A notice that cannot be sent fails no run, and is tried again after the next.

    `failure` is that of a run which could not record it in the database.
    """
    if not (settings.notify.url or settings.notify.block):
        return
    items = [Item(failure, "A run failed.")] if failure else []
    try:
        with connect(settings) as connection:
            _tell(connection, settings.notify)
    except Exception as error:
        brief = "The database does not answer, or refuses wakewatch."
        cause = (
            full_disk_message(error, settings) or f"{brief} No alerts can be told ({type(error).__name__})."
        )
        items.insert(0, Item(cause, brief))
    if items:
        list(deliver(settings.notify, items))


def _tell(connection: Connection, settings: NotifySettings) -> None:
    connection.execute(query("notices.bound_waits"), {"wait": f"{LONGEST_WAIT_S}s"})
    try:
        connection.execute(query("notices.take_turn"))
    except (psycopg.errors.LockNotAvailable, psycopg.errors.QueryCanceled):
        return  # what the other sender leaves goes next time
    for item in deliver(settings, _untold_problems(connection) + _untold_alerts(connection, settings)):
        if item.alert:
            connection.execute(query("notices.mark_alert"), item.alert)
        else:
            connection.execute(query("notices.mark_problem"), (item.problem,))


def _untold_problems(connection: Connection) -> list[Item]:
    try:
        problems = read_health(connection).problems
    except Exception as error:  # the alerts must still go out
        problems = {
            UNREADABLE_HEALTH: f"`wakewatch status` fails ({type(error).__name__}). Run it to see why."
        }
    else:
        connection.execute(query("notices.forget_cleared_problems"), (list(problems),))
    told = {name for (name,) in connection.execute(query("notices.told_problems"))}
    return [
        Item(text, "There is a new problem. See `wakewatch status`.", problem=name)
        for name, text in problems.items()
        if name not in told
    ]


def _untold_alerts(connection: Connection, settings: NotifySettings) -> list[Item]:
    wanted = {"least_score": settings.least_score, "most": MOST_ALERTS}
    return [
        Item(
            f"Alert {alert_id}, {kind}: {name or ''} ({mmsi}) at {key_at:%Y-%m-%d %H:%M} UTC: {reason}",
            f"Alert {alert_id}, {kind}: ({mmsi}). See `wakewatch alerts {alert_id}`.",
            alert=(alert_id, in_closure),
        )
        for alert_id, in_closure, kind, mmsi, name, key_at, reason in connection.execute(
            query("notices.untold_alerts"), wanted
        )
    ]
