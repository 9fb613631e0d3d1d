"""Writes the report on a period to files, each in the format that its name ends in."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from io import StringIO
from pathlib import Path

from psycopg import ClientCursor
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.report.contents import Contents
from wakewatch.report.exports import as_geojson, as_workbook
from wakewatch.report.reading import read_contents, read_illustrations
from wakewatch.sql import query
from wakewatch.store.engine import driver
from wakewatch.store.export import export_csv
from wakewatch.store.session import connect, run
from wakewatch.store.time_zones import zone_for_sql

SUFFIXES = ".html", ".csv", ".xlsx", ".geojson"
TOP = 10


def write_report(
    settings: Settings,
    paths: Sequence[Path],
    since: datetime | None = None,
    until: datetime | None = None,
    top: int = TOP,
    demo_remark: str | None = None,
) -> str:
    """Returns a summary. All the files show the database at one moment."""
    for path in paths:
        if path.suffix.lower() not in SUFFIXES:
            raise WakewatchError(f"Cannot tell the format of {path}. End it in one of {', '.join(SUFFIXES)}.")
    with connect(settings) as connection, connection.begin():
        run(connection, "report.snapshot")
        contents = read_contents(connection, since, until, settings.time_zone, demo_remark)
        for path in paths:
            _replace(path, _render(connection, contents, path.suffix.lower(), top))
    return "\n".join([contents.summary, *(f"Wrote {path}" for path in paths)])


def write_daily_report(settings: Settings, demo_remark: str | None = None) -> str:
    """Named for today, not the frontier, so that each day of a dead feed has a report that says so."""
    path = settings.home.expanduser() / "reports" / f"{datetime.now(settings.time_zone):%Y-%m-%d}.html"
    with suppress(OSError):  # writing words it
        path.parent.mkdir(parents=True, exist_ok=True)
    return write_report(settings, [path], demo_remark=demo_remark)


def _render(connection: Connection, contents: Contents, suffix: str, top: int) -> bytes:
    if suffix == ".xlsx":
        return as_workbook(contents)
    if suffix == ".geojson":
        tracks = run(connection, "report.tracks", ids=[alert.alert_id for alert in contents.alerts])
        return as_geojson(contents, {row.alert_id: row.line for row in tracks})
    if suffix == ".csv":
        with connection.begin_nested() as savepoint:
            run(connection, "report.show_times_in", zone=zone_for_sql(connection, contents.time_zone))
            alerts = ClientCursor(driver(connection)).mogrify(query("report.alerts"), vars(contents.period))
            export_csv(driver(connection), alerts, text := StringIO())
            savepoint.rollback()
        return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Chinese
    from wakewatch.report.page import as_page  # matplotlib is slow to import

    return as_page(contents, read_illustrations(connection, contents, top)).encode()


def _replace(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise WakewatchError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
