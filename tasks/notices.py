"""Tells someone, through a Prefect block, of new problems and of new alerts with a high score. Each once."""

from typing import Any

import psycopg
from sqlalchemy.exc import OperationalError

from wakewatch.console import console
from wakewatch.db.session import Connection, connect
from wakewatch.errors import UnreachableError
from wakewatch.settings import NotifySettings, Settings
from wakewatch.sql import query
from wakewatch.tasks.health import read_health

MOST_ALERTS = 20
# Chat tools and mail readers would take a ship's name for markup.
AS_TEXT = str.maketrans("<>{}", "()()")


def notify(settings: Settings, failure: str | None) -> None:
    """A notice that cannot be sent fails no run, and is tried again after the next."""
    if not (settings.notify.url or settings.notify.block):
        return
    try:
        try:
            with connect(settings) as connection, connection.transaction():
                _send(settings.notify, _news(connection, settings.notify))
        except (psycopg.OperationalError, OperationalError, UnreachableError):
            _send(settings.notify, [failure or "The database does not answer."])
    except Exception as error:  # its text may hold the URL, which is a secret
        console.out(f"A notice could not be sent ({type(error).__name__}). Check the settings under notify.")


def _news(connection: Connection, settings: NotifySettings) -> list[str]:
    connection.execute(query("runs.take_turn"))
    problems = read_health(connection).problems
    untold = connection.execute(query("runs.renew_problems"), {"problems": list(problems)})
    alerts = connection.execute(query("runs.untold_alerts"), {"least_score": settings.least_score}).fetchall()
    lines = [problems[name] for (name,) in untold]
    for alert_id, kind, mmsi, name, key_at, reason in alerts[:MOST_ALERTS]:
        lines.append(
            f"Alert {alert_id}, {kind}: {name or ''} ({mmsi}) at {key_at:%Y-%m-%d %H:%M} UTC: {reason}"
        )
    return lines + [f"And {len(alerts) - MOST_ALERTS} more alerts."] * (len(alerts) > MOST_ALERTS)


def _send(settings: NotifySettings, lines: list[str]) -> None:
    if lines:
        only_alerts = lines[0].startswith("Alert ")
        block = _block(settings)
        with block.raise_on_failure():
            subject = "wakewatch: new alerts" if only_alerts else "wakewatch needs attention"
            block.notify("\n".join(lines).translate(AS_TEXT), subject)


def _block(settings: NotifySettings) -> Any:
    from prefect.blocks.core import Block
    from prefect.blocks.notifications import AppriseNotificationBlock, CustomWebhookNotificationBlock

    if settings.url is None:
        return Block.load(settings.block or "")
    if (url := settings.url.get_secret_value()).startswith(("http://", "https://")):
        body = {"subject": "{{subject}}", "text": "{{body}}"}
        return CustomWebhookNotificationBlock(name="wakewatch", url=url, json_data=body)
    return AppriseNotificationBlock(url=f"{url}{'&' if '?' in url else '?'}format=text")
