"""Hands each unpacked file to the reader of its format."""

import io
import json
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import charset_normalizer

from wakewatch.errors import WakewatchError
from wakewatch.ingest import sheets
from wakewatch.ingest.blocks import Table
from wakewatch.ingest.delimited import read_delimited
from wakewatch.ingest.headers import NotAisError
from wakewatch.ingest.lines import read_opening
from wakewatch.ingest.nmea import is_nmea, read_nmea
from wakewatch.ingest.options import ReadOptions
from wakewatch.ingest.parquet import open_parquet
from wakewatch.ingest.unpack import HEAD_BYTES, Allowance, Member

ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
_NAME_THE_ENCODING = "If it is CSV, name its encoding with --encoding (such as utf-16, gb18030 or cp1252)."
_MEND_THE_WORKBOOK = "Delete any stray cells far from the table, or save it as CSV."

Opener = Callable[[], AbstractContextManager[Table]]


def tables_in(member: Member, options: ReadOptions, allowance: Allowance) -> Iterator[tuple[str, Opener]]:
    """The name of each sheet, or an empty one for any other file, and the way to open it."""
    if member.is_workbook:
        with member.on_disk() as path, TemporaryDirectory() as folder:
            for number, name in enumerate(_write_sheets(path, folder)):
                yield name, partial(_open_sheet, Path(folder, str(number)), options)
    elif member.head.startswith(b"PAR1"):
        with member.on_disk() as path:
            yield "", partial(open_parquet, path, options.columns, allowance)
    else:
        yield "", partial(_open_text, member, options)


@contextmanager
def _open_text(member: Member, options: ReadOptions) -> Iterator[Table]:
    if member.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise NotAisError("it is an old or password-protected Office file. Save it as plain .xlsx or CSV.")
    encoding = options.encoding or _encoding_of(member.head)
    try:
        text = io.TextIOWrapper(member.stream, encoding=encoding)
        opening = read_opening(text)
        yield read_nmea(text, opening) if is_nmea(opening) else read_delimited(text, opening, options.columns)
    except UnicodeError as error:
        raise WakewatchError(f"it is not {encoding} text. {_NAME_THE_ENCODING}") from error


def _encoding_of(head: bytes) -> str:
    if len(head) == HEAD_BYTES:
        # Either side of a line end is between characters, and the even one is so in UTF-16 too.
        head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1) // 2 * 2]
    # Codes and numbers look like noise to a judge of prose, so no reading is dropped for its looks.
    found = charset_normalizer.from_bytes(
        head, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not found:
        raise NotAisError(f"it is not text, Parquet or a workbook. {_NAME_THE_ENCODING}")
    # A degree sign in UTF-8 is a Chinese character in GB18030 too.
    return min(found, key=lambda each: each.encoding != "utf_8").encoding


@contextmanager
def _open_sheet(path: Path, options: ReadOptions) -> Iterator[Table]:
    with path.open(encoding="utf-8") as text:
        yield read_delimited(text, read_opening(text), options.columns)


def _write_sheets(workbook: Path, folder: str) -> list[str]:
    command = [sys.executable, "-P", sheets.__file__, str(workbook.resolve()), folder]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == sheets.UNREADABLE:
        raise WakewatchError(f"the workbook cannot be read ({done.stdout.strip()}). {_MEND_THE_WORKBOOK}")
    if done.returncode:
        raise WakewatchError(
            f"the workbook is damaged, or needs more than the limit of {sheets.MAX_MEMORY_BYTES // 10**6:,} "
            f"MB of memory. {_MEND_THE_WORKBOOK}"
        )
    return json.loads(done.stdout)
