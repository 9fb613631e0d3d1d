"""Options that several commands take."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from wakewatch.models.registry import KINDS, LEARNED


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a time such as 2024-06-01 or 2024-06-01T14:00+08:00"
        ) from None
    if not 1970 < time.year < 3000:
        raise typer.BadParameter(f"{text!r} is not between the years 1970 and 3000")
    return time


def time_option(meaning: str) -> Any:
    return typer.Option(parser=_time, metavar="TIME", help=f"{meaning} ISO 8601; UTC unless it says.")


Until = Annotated[datetime | None, time_option("Leave out later reports.")]
Start = Annotated[datetime, time_option("The start.")]
End = Annotated[datetime, time_option("The end, not included.")]

LARGEST_ID = 2**31 - 1
AlertId = Annotated[int, typer.Argument(metavar="ID", min=1, max=LARGEST_ID, help="As `alerts` lists it.")]
Mmsi = Annotated[int | None, typer.Option(min=1, max=LARGEST_ID, help="Only this vessel.")]
Zone = Annotated[str | None, typer.Option(help="Only in the zone of this name.")]
if TYPE_CHECKING:
    Kind: TypeAlias = str
    Learned: TypeAlias = str
else:
    Kind, Learned = Literal[KINDS], Literal[tuple(LEARNED)]
