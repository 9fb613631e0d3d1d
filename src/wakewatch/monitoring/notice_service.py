"""The service that notices go to, through a Prefect block: how much it takes, and what it answered."""

import time
from typing import Any

import httpx
from prefect.blocks.core import Block
from prefect.blocks.notifications import AppriseNotificationBlock, CustomWebhookNotificationBlock

from wakewatch.config.settings import NotifySettings

SUBJECT_BYTES = 40  # many services put the subject and a line break before the text, and count them
# Answers that no other message would change: a wrong address or password, or a server that is away.
NOT_ABOUT_THE_MESSAGE = {401, 404, 408, 410, 429, 502, 503, 504}
TOO_MANY_REQUESTS, USUAL_PAUSE_S = 429, 2


class RefusedError(Exception):
    """The service did not take a message, and may take a shorter or another one."""


class Service:
    def __init__(self, settings: NotifySettings) -> None:
        self.block = _block(settings)
        # Apprise knows its services' limits. Nothing tells those of a plain webhook.
        known = list(getattr(self.block, "_apprise_client", ()))
        limits = [each.body_maxlen for each in known if each.body_maxlen > 0]
        self.most_bytes = min([settings.max_bytes, *limits]) - SUBJECT_BYTES
        lines = [each.body_max_line_count - 1 for each in known if each.body_max_line_count > 0]
        self.most_lines = max(min(lines, default=self.most_bytes), 1)  # the subject may take one

    def send(self, subject: str, text: str, deadline: float) -> None:
        """If asked to slow down, it waits and tries again until the `deadline`, by `time.monotonic`."""
        while True:
            try:
                with self.block.raise_on_failure():
                    self.block.notify(text, subject)
                return
            except httpx.HTTPStatusError as error:
                status, asked = error.response.status_code, error.response.headers.get("Retry-After", "")
                pause_s = max(int(asked), 1) if asked.isdecimal() else USUAL_PAUSE_S
                if status not in NOT_ABOUT_THE_MESSAGE:
                    raise RefusedError from error
                if status != TOO_MANY_REQUESTS or time.monotonic() + pause_s > deadline:
                    raise
                time.sleep(pause_s)
            except httpx.TransportError:
                raise
            except Exception as error:  # Apprise, and other blocks, do not say why
                raise RefusedError from error


def _block(settings: NotifySettings) -> Any:
    if settings.url is None:
        return Block.load(settings.block or "")
    if (url := settings.url.get_secret_value()).startswith(("http://", "https://")):
        body = {"subject": "{{subject}}", "text": "{{body}}"}
        return CustomWebhookNotificationBlock(name="wakewatch", url=url, json_data=body)
    return AppriseNotificationBlock(url=f"{url}{'&' if '?' in url else '?'}format=text")
