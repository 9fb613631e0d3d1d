"""Sends a list of items, in order, in messages that the service takes, and says which of them arrived.

Services do not say plainly why they refuse. So after any refusal the next message is a smaller one: half as
many items, then one item in parts, then that item's brief form. If that fails too, the item is passed over.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from wakewatch.config.settings import NotifySettings
from wakewatch.console import console, printable

SENDING_S = 20  # no message starts after this, so that a flood does not hold up the run
MOST_ITEM_BYTES = 1500  # a failure can quote pages of text
LEAST_PART_BYTES = 120  # what an SMS has room for
MOST_PASSED_OVER = 3  # in a row. After that the service is taken to be down
MORE = "..."
# Chat tools and mail readers would take a ship's name for markup.
AS_TEXT = str.maketrans("<>{}", "()()")


@dataclass(frozen=True)
class Item:
    """A problem or an alert, which is one line of a message."""

    text: str
    brief: str  # names it without any text from outside
    problem: str | None = None
    alert: tuple[int, bool] | None = None  # its id, and whether it is in a closure


def deliver(settings: NotifySettings, items: list[Item]) -> Iterator[Item]:
    """Gives each item once a message that names it was accepted. The service's faults raise nothing."""
    try:
        if items:
            yield from _deliver(settings, [replace(item, text=_as_line(item.text)) for item in items])
    except Exception as error:
        _warn(error)


def _deliver(settings: NotifySettings, queue: list[Item]) -> Iterator[Item]:
    from wakewatch.monitoring.notice_service import RefusedError, Service  # Prefect takes a second to import

    service = Service(settings)
    most_lines, most_bytes, passed_over = service.most_lines, service.most_bytes, 0
    deadline = time.monotonic() + SENDING_S
    while queue and passed_over < MOST_PASSED_OVER:
        if time.monotonic() > deadline:
            console.out("There are more notices than one turn can send. The rest go next time.")
            return
        ends = accumulate(len(item.text.encode()) + 1 for item in queue[:most_lines])
        batch = queue[: max(sum(end <= most_bytes + 1 for end in ends), 1)]
        text, rest = _split("\n".join(item.text for item in batch), most_bytes)
        first, size = batch[0], len(text.encode())
        subject = "wakewatch: new alerts" if first.alert else "wakewatch needs attention"
        try:
            service.send(subject, text, deadline)
        except RefusedError as refusal:
            if len(batch) > 1:
                most_lines = len(batch) // 2
            elif size > LEAST_PART_BYTES:
                most_bytes = max(size // 2, LEAST_PART_BYTES)
            else:  # length is not the cause
                most_lines, most_bytes = 1, service.most_bytes
                if first.text != first.brief:
                    queue[0] = replace(first, text=first.brief)
                else:
                    del queue[0]
                    passed_over += 1
                    _warn(refusal.__cause__)
        else:
            if passed_over or first.text == first.brief:  # the item that was in the way is gone
                most_lines = service.most_lines
            queue[: len(batch)], passed_over = [replace(first, text=rest)] if rest else [], 0
            yield from batch


def _as_line(text: str) -> str:
    return _split(" ".join(printable(text).split()).translate(AS_TEXT), MOST_ITEM_BYTES)[0]


def _split(text: str, most_bytes: int) -> tuple[str, str]:
    """As much as fits, cut between words where there are any, and the rest."""
    if len(text.encode()) <= most_bytes:
        return text, ""
    fits = text.encode()[: most_bytes - len(MORE)].decode(errors="ignore")
    end = space if (space := fits.rfind(" ")) > len(fits) // 2 else len(fits)
    return text[:end] + MORE, MORE + text[end:].lstrip()


def _warn(error: BaseException | None) -> None:
    """The error's text may hold the URL, which is a secret."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = f"HTTP {status}" if status else type(error).__name__
    console.out(f"A notice could not be sent ({cause}). Check the settings under notify.")
