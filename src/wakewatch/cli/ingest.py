"""The command `wakewatch ingest`, which loads AIS files and prints what became of their rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

from wakewatch.console import console
from wakewatch.errors import WakewatchError
from wakewatch.ingest.options import Columns, DateOrder, ReadOptions, parse_columns, parse_scales, parse_zone

if TYPE_CHECKING:
    from wakewatch.ingest.load import IngestCounts


def ingest(
    files: Annotated[
        list[Path], typer.Argument(help="CSV, Parquet, xlsx or NMEA: plain, .zip, .gz or .zst. Or folders.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the columns, time span, area and rejects. Store nothing.")
    ] = False,
    encoding: Annotated[str | None, typer.Option(help="The text encoding, if it is not detected.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 01/02/2024.")] = None,
    time_zone: Annotated[
        str | None, typer.Option(help="The zone of times that name none: UTC, +08:00, Asia/Shanghai.")
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(help="Unusual headers, as mmsi=Ship,time=Seen. With no header, as time,mmsi,-,lon,lat."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(help="What to divide position, sog, cog or heading by, as sog=10. Can be repeated."),
    ] = None,
) -> None:
    """Load AIS files into the database. Reports that are already there are skipped."""
    from wakewatch.ingest.files import ReportFile
    from wakewatch.ingest.preview import preview

    options = ReadOptions(
        encoding,
        date_order,
        parse_zone(time_zone) if time_zone else None,
        parse_columns(columns) if columns else Columns(),
        parse_scales(scale or []),
    )
    if dry_run:
        loaded = [
            _load(path, lambda file, report: preview(ReportFile(file, options, report))) for path in files
        ]
    else:
        from wakewatch.config.settings import Settings
        from wakewatch.ingest.load import ingest_file
        from wakewatch.store.engine import database

        with database(Settings()) as engine:
            loaded = [
                _load(path, lambda file, report: summary(file, ingest_file(engine, file, options, report)))
                for path in files
            ]
    if not all(loaded):
        raise typer.Exit(1)


def _load(given: Path, read: Callable[[Path, Callable[[int], None]], str]) -> bool:
    """Reads a file, or each in a folder, and says whether all went well."""
    from wakewatch.ingest.headers import NotAisError
    from wakewatch.ingest.unpack import files_in, must_be_ais

    succeeded = []
    for path in files_in(given) if given.is_dir() else [given]:
        try:
            with progress_bar(path) as on_progress:
                outcome = read(path, on_progress)
            typer.echo(outcome)
            succeeded.append(True)
        except WakewatchError as error:
            if isinstance(error, NotAisError) and path != given and not must_be_ais(path.name):
                typer.echo(f"{path}: passed over, as it is not AIS")
            else:
                console.out(f"Error: {error}\nNothing from {path} was stored.")
                succeeded.append(False)
    if not succeeded:
        console.out(f"Error: the folder {given} holds no AIS file.")
    return bool(succeeded) and all(succeeded)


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
    if counts.identities:
        lines[0] += f", {counts.identities:,} identities"
    lines += [*map(str, counts.rejections), *counts.notes]
    if counts.absent_fields:
        lines.append(f"No column for: {', '.join(counts.absent_fields)}")
    return "\n  ".join(lines)
