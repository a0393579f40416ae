"""Files on disk and uploaded files behind one face, unpacked within the limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeAlias

from stackweights.core.errors import InputError, show, show_all
from stackweights.core.limits import Limits

# A path, or a name with the content. The name may be `NAME=file.csv`, and is never opened.
Source: TypeAlias = Path | tuple[str, bytes | Path]

CHUNK_BYTES = 1 << 20
# Deflate cannot pack better than this, so a larger declared size is a lie.
_BEST_DEFLATE_RATIO = 1_032
# Up to this size, unpacking straight into memory costs less than measuring first.
_SMALL_BYTES = 32 << 20
_SHOWN_PATH = 58
_ARCHIVE_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_ARCHIVE_VALUE_FAULTS = (OSError, ValueError, OverflowError)
_KINDS = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_FOREIGN: dict[bytes | tuple[bytes, ...], str] = {
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"): (
        "is a picture, not a table. Give the scores as CSV, Parquet or a workbook."
    ),
    b"%PDF-": "is a PDF document, not a table. Give the scores as CSV, Parquet or a workbook.",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "is a pickle, which could run code and is never read. Save it as CSV, Parquet or .npy."
    ),
    (b"RDX2", b"RDX3", b"X\n\0"): "is an R data file. Save it with write.csv().",
    (b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", *(b"BZh%d1AY" % n for n in range(1, 10))): (
        "is compressed with neither gzip nor zip. Unpack it first."
    ),
}


def show_file(name: str) -> str:
    """Quote a file's name, keeping the end of a long path."""
    return show(name if len(name) <= _SHOWN_PATH else f"…{name[-_SHOWN_PATH:]}")


def file_error(name: str, code: str, problem: str, field: str = "files") -> InputError:
    return InputError(code, f"{show_file(name)} {problem}", field)


@dataclass(frozen=True)
class Content:
    """The bytes of one file, which can be read any number of times."""

    name: str
    data: bytes | Path
    is_workbook: bool = False  # a zip that starts like any other

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    def read(self, count: int = -1, start: int = 0) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(count)

    @property
    def kind(self) -> str:
        """By content, never by extension: one of `_KINDS`, or text."""
        if self.is_workbook:
            return "workbook"
        head = self.read(8)
        for marks, problem in _FOREIGN.items():
            if head.startswith(marks):
                raise self.error("unsupported_file", problem)
        return next((kind for mark, kind in _KINDS.items() if head.startswith(mark)), "text")

    def error(self, code: str, problem: str, field: str = "files") -> InputError:
        return file_error(self.name, code, problem, field)


def as_it_is(source: Source, limits: Limits, spent: int = 0) -> Content:
    name, data = source if isinstance(source, tuple) else (_name_of(source), source)
    # Lone surrogates stand for bytes that were not valid text in a file's name.
    name = name.encode(errors="replace").decode().replace("\0", "?")
    return Content(name, _check_path(name, data, limits, spent) if isinstance(data, Path) else data)


def open_source(source: Source, limits: Limits, spent: int = 0) -> Content:
    """The content, out of its gzip or zip. Other files have used `spent` bytes of the limit."""
    content = as_it_is(source, limits, spent)
    if content.kind == "gzip":
        content = Content(content.name, gunzip(content, limits, spent))
    if content.kind == "zip":
        content = _unzip_single_table(content, limits, spent)
    if content.size == 0:
        raise content.error("empty_file", "is empty. Give a file with rows.")
    if content.kind == "gzip":
        raise content.error("unsupported_file", "is compressed twice. Unpack it once.")
    limits.check("unpacked_bytes", spent + content.size, "files")
    return content


def _name_of(path: Path) -> str:
    """`./depth=3.csv` cannot be mistaken for `NAME=FILE`."""
    return f"./{path}" if "=" in "".join(path.parts[:1]) else str(path)


def _check_path(name: str, path: Path, limits: Limits, spent: int) -> bytes | Path:
    if path.is_dir():
        raise file_error(name, "not_a_file", "is a folder. Name the files in it.")
    if not path.exists():
        raise file_error(name, "file_not_found", "does not exist. Check the path.")
    if path.is_file():
        return path
    with path.open("rb") as pipe:
        return b"".join(_chunks(pipe, limits, spent))


def _chunks(stream: IO[bytes] | gzip.GzipFile, limits: Limits, total: int) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK_BYTES):
        total += len(chunk)
        limits.check("unpacked_bytes", total, "files")
        yield chunk


def gunzip(content: Content, limits: Limits, spent: int = 0) -> bytes:
    """A large content is measured before it is kept, so that a bomb takes no memory."""
    with damage_reported(content), content.open() as raw, gzip.GzipFile(fileobj=raw) as stream:
        chunks = [c for c in _chunks(stream, limits, spent) if stream.tell() <= _SMALL_BYTES]
        size = stream.tell()
        if size <= _SMALL_BYTES:
            return b"".join(chunks)
        stream.seek(0)
        return stream.read(size)


@contextmanager
def damage_reported(content: Content) -> Iterator[None]:
    """Turn the many ways in which a broken archive fails into one error."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (*_ARCHIVE_FAULTS, *_ARCHIVE_VALUE_FAULTS):
        problem = "is damaged, cut short or encrypted. Save or copy it again."
        raise content.error("damaged_file", problem) from None


@contextmanager
def open_archive(content: Content, limits: Limits, spent: int = 0) -> Iterator[zipfile.ZipFile]:
    """A zip whose declared sizes are believable and within the limit. Reads stop at them."""
    with damage_reported(content), content.open() as raw:
        _check_directory_size(content, limits)
        with zipfile.ZipFile(raw) as archive:
            members = archive.infolist()
            declared = sum(member.file_size for member in members)
            limits.check("unpacked_bytes", spent + declared, "files")
            if declared > content.size * _BEST_DEFLATE_RATIO:
                raise zipfile.BadZipFile
            if any(
                m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
            ):
                problem = "is a zip with an unusual compression. Unpack it first."
                raise content.error("unsupported_file", problem)
            yield archive


def _check_directory_size(content: Content, limits: Limits) -> None:
    """zipfile builds an object for every entry before it can say how many there are."""
    most_entries = limits.models + 100
    if content.size < 46 * most_entries:
        return
    with content.open() as raw:
        chunks = iter(lambda: raw.read(CHUNK_BYTES), b"")
        entries = sum(chunk.count(b"PK\x01\x02") for chunk in chunks)
    if entries > most_entries:
        limits.check("models", entries, "files")


def _unzip_single_table(content: Content, limits: Limits, spent: int) -> Content:
    """An .npz or a workbook stays as it is."""
    with open_archive(content, limits, spent) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if "[Content_Types].xml" in names or "mimetype" in names:
            return Content(content.name, content.data, is_workbook=True)
        if all(name.endswith(".npy") for name in names):
            return content
        if len(names) > 1:
            problem = f"holds several files ({show_all(names, 3)}). Unpack it and name them."
            raise content.error("unsupported_file", problem)
        unpacked = io.BytesIO()
        with archive.open(names[0]) as member:
            unpacked.writelines(_chunks(member, limits, spent))
        return Content(content.name, unpacked.getvalue())
