"""Options that several commands take."""

from datetime import datetime
from typing import Annotated

import typer


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a time such as 2024-06-01 or 2024-06-01T14:00+08:00"
        ) from None


Until = Annotated[
    datetime | None,
    typer.Option(parser=_time, metavar="TIME", help="Leave out later reports. ISO 8601; UTC unless it says."),
]
Start = Annotated[datetime, typer.Option(parser=_time, metavar="TIME", help="ISO 8601; UTC unless it says.")]
End = Annotated[datetime, typer.Option(parser=_time, metavar="TIME", help="The end, not included.")]
