"""`wakewatch ingest`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

from wakewatch.console import console
from wakewatch.errors import WakewatchError
from wakewatch.readers.options import DateOrder, ReadOptions

if TYPE_CHECKING:
    from wakewatch.tasks.ingest import IngestCounts


def ingest(
    files: Annotated[list[Path], typer.Argument(help="NOAA CSV files: plain, .zip, .gz or .zst.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the columns, time span, area and rejects. Store nothing.")
    ] = False,
    encoding: Annotated[str, typer.Option(help="The files' text encoding.")] = "utf-8",
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
) -> None:
    """Load AIS files into the database. Reports that are already there are skipped."""
    from wakewatch.db.engine import database
    from wakewatch.readers.files import ReportFile
    from wakewatch.readers.preview import preview
    from wakewatch.settings import Settings
    from wakewatch.tasks.ingest import ingest_file

    options = ReadOptions(encoding, date_order)
    failed = False
    with nullcontext() if dry_run else database(Settings()) as engine:
        for path in files:
            try:
                with progress_bar(path) as on_progress:
                    if engine is None:
                        outcome = preview(ReportFile(path, options, on_progress))
                    else:
                        outcome = summary(path, ingest_file(engine, path, options, on_progress))
                typer.echo(outcome)
            except WakewatchError as error:
                console.out(f"Error: {error}\nNothing from {path} was stored.")
                failed = True
    if failed:
        raise typer.Exit(1)


@contextmanager
def progress_bar(path: Path) -> Iterator[Callable[[int], None]]:
    """Shows how much of the file has been read. Gives the `on_progress` for `ingest_file`."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        size = path.stat().st_size if path.is_file() else 0
        # One byte short of done keeps the clock running while the last reports are merged.
        task = progress.add_task(path.name, total=size + 1 if size else None)
        yield lambda done: progress.update(task, completed=done)


def summary(path: Path, counts: "IngestCounts") -> str:
    lines = [f"{path}: {counts.stored:,} stored, {counts.repeated:,} repeated, {counts.rejected:,} rejected"]
    lines += map(str, counts.rejections)
    if counts.absent_fields:
        lines.append(f"No column for: {', '.join(counts.absent_fields)}")
    return "\n  ".join(lines)
