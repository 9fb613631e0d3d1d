"""Opens folders, archives, compressed files and workbooks, and limits the size that they unpack to.

The format is told from the first bytes, because downloads get renamed. fsspec and Arrow go by the name.
"""

import gzip
import io
import lzma
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from wakewatch.errors import WakewatchError
from wakewatch.ingest.sheets import sheets_as_csv

# A Danish day unpacks to 3 GB, and a month of them in one archive to 90 GB.
MAX_UNPACKED_BYTES = 500 * 10**9
# Real AIS shrinks 3 to 30 times. The ratio is not applied to small files.
MAX_RATIO, ALWAYS_ALLOWED_BYTES = 200, 250 * 10**6
# A workbook in a .gz in a .zip is three deep.
MAX_DEPTH = 4
# Enough to tell the format and the encoding.
HEAD_BYTES = 64 << 10
# In a folder or archive, a file named like this must load. Any other is passed over if it is not AIS.
AIS_SUFFIXES = {".csv", ".tsv", ".parquet", ".geoparquet", ".xlsx", ".nmea", ".nm4", ".ais"}
DAMAGE_ERRORS = (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)


@dataclass(frozen=True)
class Member:
    name: str  # empty, unless it comes from an archive or a workbook
    stream: io.BufferedReader
    is_sheet: bool = False

    @property
    def head(self) -> bytes:
        return self.stream.peek()


class Unpacker:
    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._unpacked_bytes = file, 0
        by_ratio = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * os.fstat(file.fileno()).st_size)
        self._max_bytes = min(by_ratio, MAX_UNPACKED_BYTES) if file.seekable() else MAX_UNPACKED_BYTES

    def members(self) -> Iterator[Member]:
        """The unpacked files. Each must be read before the next is asked for."""
        return self._unpack("", self._file, depth=0)

    def check_size(self, more_bytes: int) -> None:
        if self._unpacked_bytes + more_bytes > self._max_bytes:
            raise WakewatchError(
                f"it unpacks to more than {self._max_bytes // 10**6:,} MB, the limit for a file of its size. "
                "If it is genuine, unpack or split it first."
            )

    def _count(self, size_bytes: int) -> None:
        self.check_size(size_bytes)
        self._unpacked_bytes += size_bytes

    def _unpack(self, name: str, source: Any, depth: int) -> Iterator[Member]:
        if depth > MAX_DEPTH:
            raise WakewatchError(f"it is packed more than {MAX_DEPTH} times over. Unpack it first.")
        counted = _CountingReader(source, self._count) if depth else source
        member = Member(name, io.BufferedReader(counted, HEAD_BYTES))
        if member.head.startswith(b"\x1f\x8b"):
            yield from self._unpack(name, gzip.GzipFile(fileobj=member.stream), depth + 1)
        elif member.head.startswith(b"\x28\xb5\x2f\xfd"):
            yield from self._unpack(name, pa.CompressedInputStream(member.stream, "zstd"), depth + 1)
        elif member.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with seekable(member.stream) as file:
                yield from self._unzip(name and f"{name}/", file, depth + 1)
        else:
            yield member

    def _unzip(self, prefix: str, file: IO[bytes], depth: int) -> Iterator[Member]:
        archive = ZipFile(file)
        self.check_size(sum(entry.file_size for entry in archive.infolist()))
        if "xl/workbook.xml" in archive.namelist():
            yield from (Member(prefix + name, csv, is_sheet=True) for name, csv in sheets_as_csv(file))
            return
        for entry in sorted(archive.infolist(), key=lambda each: each.filename):
            if not entry.is_dir() and not _is_hidden(PurePath(entry.filename)):
                try:
                    source = archive.open(entry)
                except RuntimeError as error:  # a password, or an unknown compression
                    raise WakewatchError(f"it cannot be opened ({error}). Unpack it first.") from None
                yield from self._unpack(prefix + entry.filename, source, depth)


class _CountingReader(io.RawIOBase):
    def __init__(self, source: IO[bytes], count: Callable[[int], None]) -> None:
        self._source, self._count = source, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        self._count(len(data))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The stream itself if it is a file on disk, or else a temporary copy."""
    if stream.seekable():
        yield stream
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth that is not hidden, in sorted order."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not _is_hidden(path.relative_to(folder)))


def must_be_ais(name: str) -> bool:
    return not AIS_SUFFIXES.isdisjoint(PurePath(name.lower()).suffixes)


def _is_hidden(path: PurePath) -> bool:
    """Also the files that macOS and Excel leave beside the real ones."""
    return any(part != ".." and part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
