"""Opens folders, archives and compressed files. It goes by the first bytes, since downloads get renamed."""

import gzip
import io
import lzma
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from wakewatch.errors import WakewatchError

# A Danish day unpacks to 3 GB, and a month of them in one archive to 90 GB.
MAX_UNPACKED_BYTES = 500 * 10**9
# Real AIS shrinks 3 to 30 times. Small files are let off.
MAX_RATIO, ALWAYS_ALLOWED_BYTES = 200, 250 * 10**6
# A workbook in a .gz in a .zip is three deep.
MAX_DEPTH = 4
# Enough to tell the format and the encoding.
HEAD_BYTES = 64 << 10
# In a folder or archive, a file named like this must load. Any other is passed over if it is not AIS.
AIS_SUFFIXES = {".csv", ".tsv", ".parquet", ".geoparquet", ".xlsx", ".nmea", ".nm4", ".ais"}
DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError)


class Allowance:
    """How much one file may unpack to."""

    def __init__(self, packed_bytes: int | None) -> None:
        """A pipe has no size."""
        by_ratio = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * packed_bytes) if packed_bytes else MAX_UNPACKED_BYTES
        self._limit = min(by_ratio, MAX_UNPACKED_BYTES)
        self._used = 0

    def check(self, size: int) -> None:
        if self._used + size > self._limit:
            raise WakewatchError(
                f"it unpacks to more than {self._limit // 10**6:,} MB, the limit for a file of its size. "
                "If it is genuine, unpack or split it first."
            )

    def use(self, size: int) -> None:
        self.check(size)
        self._used += size


@dataclass(frozen=True)
class Member:
    """Unpacked bytes. `name` is empty unless they come from an archive."""

    name: str
    stream: io.BufferedReader
    # Where the same bytes can be read at random, if anywhere.
    path: Path | None
    is_workbook: bool = False

    @property
    def head(self) -> bytes:
        return self.stream.peek(HEAD_BYTES)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.path:
            yield self.path
            return
        with NamedTemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.flush()
            yield Path(copy.name)


class _Metered(io.RawIOBase):
    def __init__(self, source: Any, allowance: Allowance | None) -> None:
        self._source, self._allowance = source, allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        if self._allowance:
            self._allowance.use(len(data))
        buffer[: len(data)] = data
        return len(data)


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth that is not hidden, in sorted order."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not _is_hidden(path.relative_to(folder)))


def must_be_ais(name: str) -> bool:
    return not AIS_SUFFIXES.isdisjoint(PurePath(name.lower()).suffixes)


def members(file: io.BufferedReader, path: Path, allowance: Allowance) -> Iterator[Member]:
    """Each must be read before the next is asked for."""
    whole = Member("", _buffered(file, None), path if file.seekable() else None)
    return _unpacked(whole, allowance, 0, file if file.seekable() else None)


def _unpacked(
    member: Member, allowance: Allowance, depth: int, file: io.BufferedReader | None = None
) -> Iterator[Member]:
    """An archive is read through `file` if there is one, so that its position shows the progress."""

    def inside(name: str, source: Any) -> Iterator[Member]:
        if depth == MAX_DEPTH:
            raise WakewatchError(f"it is packed more than {MAX_DEPTH} times over. Unpack it first.")
        return _unpacked(Member(name, _buffered(source, allowance), None), allowance, depth + 1)

    if member.head.startswith(b"\x1f\x8b"):
        yield from inside(member.name, gzip.GzipFile(fileobj=member.stream))
    elif member.head.startswith(b"\x28\xb5\x2f\xfd"):
        yield from inside(member.name, pa.CompressedInputStream(member.stream, "zstd"))
    elif member.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with member.on_disk() as path, ZipFile(file or path) as archive:
            allowance.check(sum(entry.file_size for entry in archive.infolist()))
            if "xl/workbook.xml" in archive.namelist():
                yield Member(member.name, member.stream, path, is_workbook=True)
                return
            for entry in sorted(archive.infolist(), key=lambda each: each.filename):
                if entry.is_dir() or _is_hidden(PurePath(entry.filename)):
                    continue
                try:
                    source = archive.open(entry)
                except RuntimeError as error:
                    raise WakewatchError(
                        f"the archive cannot be opened ({error}). Unpack it first."
                    ) from error
                with source:
                    yield from inside(f"{member.name}/{entry.filename}".lstrip("/"), source)
    else:
        yield member


def _buffered(source: Any, allowance: Allowance | None) -> io.BufferedReader:
    return io.BufferedReader(_Metered(source, allowance), HEAD_BYTES)


def _is_hidden(path: PurePath) -> bool:
    """Also the files that macOS and Excel leave beside the real ones."""
    return any(part != ".." and part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
