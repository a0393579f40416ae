"""A body as it was sent: in memory when small, in a temporary file when large."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, Self

from stackweights.core.errors import UnavailableError

_MOST_IN_MEMORY = 256 * 1024
_PIECE_BYTES = 1024**2


@dataclass(frozen=True)
class Body:
    """Cheap to send to another process on this host, since a large one is only a path."""

    content_type: str
    content_encoding: str
    content: bytes | Path

    @property
    def kind(self) -> Literal["json", "npz", "multipart"]:
        """Anything else counts as JSON, because `curl -d` calls it a form."""
        media_type = self.content_type.partition(";")[0].strip().lower()
        if media_type == "multipart/form-data":
            return "multipart"
        if media_type == "application/x-npz" or self._starts_with(b"PK\x03\x04"):
            return "npz"
        return "json"

    @property
    def is_small_json(self) -> bool:
        """Whether decoding it takes little time and memory, whatever it holds."""
        return isinstance(self.content, bytes) and self.kind == "json" and not self.content_encoding

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def pieces(self) -> Iterator[bytes]:
        if isinstance(self.content, bytes):
            yield self.content
            return
        with self.content.open("rb") as file:
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    def _starts_with(self, prefix: bytes) -> bool:
        if isinstance(self.content, bytes):
            return self.content.startswith(prefix)
        with self.content.open("rb") as file:
            return file.read(len(prefix)) == prefix


class Spool:
    """Collects one body. Leaving the `with` block deletes its file."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._folder = folder
        self._buffer = bytearray()
        self._file: BinaryIO | None = None
        self._path: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()
        if self._path:
            self._path.unlink(missing_ok=True)

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._buffer += data
        if self.size > _MOST_IN_MEMORY:
            self._spill()

    def finish(self, content_type: str, content_encoding: str) -> Body:
        return Body(content_type, content_encoding, self._path or bytes(self._buffer))

    def _spill(self) -> None:
        try:
            if self._file is None:
                # A cleaner of old temporary files may have removed the folder.
                self._folder.mkdir(mode=0o700, exist_ok=True)
                descriptor, name = tempfile.mkstemp(dir=self._folder)
                self._file, self._path = os.fdopen(descriptor, "wb", buffering=0), Path(name)
            while self._buffer:
                del self._buffer[: self._file.write(self._buffer)]
        except OSError as error:
            message = f"The server cannot hold this body right now: {error.strerror}."
            raise UnavailableError("no_room_for_body", message) from None
