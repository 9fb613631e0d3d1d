"""What a file cannot say for itself."""

from dataclasses import dataclass
from enum import StrEnum

from wakewatch.errors import WakewatchError


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError) as error:
            raise WakewatchError(f"{self.encoding!r} is not an encoding. Try utf-16 or cp1252.") from error
