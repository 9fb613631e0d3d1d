"""Opens a plain, .zip, .gz or .zst file as text."""

import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TextIO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from wakewatch.errors import WakewatchError


@contextmanager
def open_text(file: io.BufferedReader, encoding: str) -> Iterator[TextIO]:
    """The file's text, with every line end as a newline. Faults met while reading become clear errors."""
    try:
        with io.TextIOWrapper(_unpacked(file), encoding=encoding) as text:
            yield text
    except UnicodeError as error:
        raise WakewatchError(
            f"it is not {encoding} text. If it is CSV, name its encoding with --encoding "
            "(such as utf-16, gb18030 or cp1252)."
        ) from error
    except (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise WakewatchError(f"it is damaged or cut short ({error}). Fetch it again.") from error


def _unpacked(file: io.BufferedReader) -> Any:
    """Goes by the first bytes, since downloads get renamed."""
    start = file.peek(4)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        return pa.CompressedInputStream(file, "zstd")
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _only_member(ZipFile(file))
    return file


def _only_member(archive: ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    tables = [name for name in names if name.lower().endswith(".csv")] or names
    if len(tables) != 1:
        raise WakewatchError(
            f"the archive holds {len(tables)} files where one CSV file is expected. "
            "Unpack it, or save it as CSV if it is a workbook."
        )
    try:
        return archive.open(tables[0])
    except RuntimeError as error:
        raise WakewatchError(f"the archive cannot be opened ({error}). Unpack it first.") from error
