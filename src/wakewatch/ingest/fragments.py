"""Joins the sentences of messages that take more than one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wakewatch.ingest.sentences import NO_TIME

# The parts of a message are sent together. A merged log may put other receivers' lines between them.
MAX_LINES_APART = 50
MAX_TIME_APART_US = 10 * 10**6
_GROUP = re.compile(r"[\\,]g:\d+-\d+-(\d+)")


@dataclass
class Message:
    time_us: int
    payload: bytes = b""
    line_numbers: list[int] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    # Another message was open under the same number, so either could own the parts that follow.
    contested: bool = False


class Assembler:
    """Never guesses which of two open messages a part belongs to: a splice would name the wrong ship."""

    def __init__(self) -> None:
        self._open: dict[tuple[bytes | str, ...], list[Message]] = {}
        self._dropped: list[Message] = []

    def add(self, fields: list[bytes], time_us: int, line_number: int, line: str) -> Message | None:
        """The message that this sentence completes, if any."""
        talker, count, number, sequence, channel, payload, _ = fields
        group = _GROUP.search(line)
        rivals = self._open.setdefault((talker, count, sequence, channel, group[1] if group else ""), [])
        for stale in [each for each in rivals if _is_stale(each, line_number, time_us)]:
            rivals.remove(stale)
            self._dropped.append(stale)
        if number == b"1":
            rivals.append(Message(time_us))
            for each in rivals:
                each.contested |= len(rivals) > 1
        awaiting = [each for each in rivals if len(each.lines) + 1 == int(number)]
        if not awaiting:
            self._dropped.append(Message(time_us, payload, [line_number], [line]))
            return None
        message = awaiting[-1]
        message.time_us = message.time_us or time_us
        message.payload += payload
        message.line_numbers.append(line_number)
        message.lines.append(line)
        if number != count:
            return None
        rivals.remove(message)
        if message.contested:
            self._dropped.append(message)
            return None
        return message

    def dropped(self, line_number: float) -> Iterator[tuple[int, str]]:
        """The lines given up on, now that the log has been read to `line_number`."""
        dropped, self._dropped = self._dropped, []
        for key, rivals in list(self._open.items()):
            dropped += [each for each in rivals if _is_stale(each, line_number)]
            rivals[:] = [each for each in rivals if not _is_stale(each, line_number)]
            if not rivals:
                del self._open[key]
        for message in dropped:
            yield from zip(message.line_numbers, message.lines, strict=True)


def _is_stale(message: Message, line_number: float, time_us: int = NO_TIME) -> bool:
    dated = NO_TIME not in (time_us, message.time_us)
    return line_number - message.line_numbers[-1] > MAX_LINES_APART or (
        dated and abs(time_us - message.time_us) > MAX_TIME_APART_US
    )
