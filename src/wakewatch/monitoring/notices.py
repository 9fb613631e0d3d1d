"""Tells someone of new problems and of new alerts with a high score, each once.

An item is recorded as told only after a message that names it was accepted. No transaction stays open while
a message is on its way.
"""

import psycopg
from sqlalchemy import Connection

from wakewatch.config.settings import NotifySettings, Settings
from wakewatch.monitoring.health import read_health
from wakewatch.monitoring.notice_delivery import SENDING_S, Item, deliver
from wakewatch.store.full_disk import full_disk_message
from wakewatch.store.session import connect, run

MOST_ALERTS = 1000  # in one turn
LONGEST_WAIT_S = SENDING_S + 10  # for the database, and for another sender's turn to end
UNREADABLE_HEALTH = "unreadable health"


def notify(settings: Settings, failure: str | None = None) -> None:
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
    run(connection, "notices.bound_waits", wait=f"{LONGEST_WAIT_S}s")
    try:
        run(connection, "notices.take_turn")
    except (psycopg.errors.LockNotAvailable, psycopg.errors.QueryCanceled):
        return  # what the other sender leaves goes next time
    for item in deliver(settings, _untold_problems(connection) + _untold_alerts(connection, settings)):
        if item.alert:
            run(connection, "notices.mark_alert", alert_id=item.alert[0], in_closure=item.alert[1])
        else:
            run(connection, "notices.mark_problem", problem=item.problem)


def _untold_problems(connection: Connection) -> list[Item]:
    try:
        problems = read_health(connection).problems
    except Exception as error:  # the alerts must still go out
        problems = {
            UNREADABLE_HEALTH: f"`wakewatch status` fails ({type(error).__name__}). Run it to see why."
        }
    else:
        run(connection, "notices.forget_cleared_problems", problems=list(problems))
    told = set(run(connection, "notices.told_problems").scalars())
    return [
        Item(text, "There is a new problem. See `wakewatch status`.", problem=name)
        for name, text in problems.items()
        if name not in told
    ]


def _untold_alerts(connection: Connection, settings: NotifySettings) -> list[Item]:
    rows = run(connection, "notices.untold_alerts", least_score=settings.least_score, most=MOST_ALERTS)
    return [
        Item(
            f"Alert {alert_id}, {kind}: {name or ''} ({mmsi}) at {key_at:%Y-%m-%d %H:%M} UTC: {reason}",
            f"Alert {alert_id}, {kind}: ({mmsi}). See `wakewatch alerts {alert_id}`.",
            alert=(alert_id, in_closure),
        )
        for alert_id, in_closure, kind, mmsi, name, key_at, reason in rows
    ]
