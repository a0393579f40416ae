"""A file's bytes as text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

import chardet

from stackweights.core.errors import InputError, show
from stackweights.files.sources import CHUNK_BYTES, Content

_ASCII = bytes(range(128))
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
# A table has too few words to tell code pages apart: offered them all, chardet takes most
# Windows-1252 tables for something else.
_UNNAMED = (*_MARKED, "utf-8", "cp1252")
# So another alphabet arrives as Windows-1252, in words that have no plain letter.
_GARBLED = re.compile(r"(?<![A-Za-z\x80-\uffff])(?=[¡-¿]*[À-ž])[¡-ž]{2,}(?![A-Za-z\x80-\uffff])")
# chardet looks for prose in UTF-16 without a byte-order mark, and finds none in digits.
_UNMARKED = {"utf-16-le": rb"(?:[^\0]\0){4}", "utf-16-be": rb"(?:\0[^\0]){4}"}
# Python counts these among text encodings, but no file is saved in them.
_NOT_FOR_FILES = ("idna", "punycode", "undefined", "unicode-escape", "raw-unicode-escape", "utf-7")
_ASK = "Name its encoding with «encoding», such as cp1251 or shift_jis."


@dataclass(frozen=True)
class Text:
    content: Content
    encoding: str

    @property
    def is_utf8(self) -> bool:
        return self.encoding in ("utf-8", "utf-8-sig")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        try:
            with io.TextIOWrapper(self.content.open(), self.encoding, newline="") as stream:
                yield stream
        except UnicodeError:
            problem = f"is not valid {self.encoding} text. {_ASK}"
            raise self.content.error("invalid_encoding", problem, "encoding") from None

    def read(self, count: int = -1) -> str:
        with self.open() as stream:
            return stream.read(count)


def as_text(content: Content, given: str | None) -> Text:
    """A byte-order mark wins over the `given` name, which may be meant for the other files."""
    evidence = _from_first_high_byte(content)
    found = chardet.detect(evidence.lstrip(_ASCII), include_encodings=_UNNAMED, compat_names=False)[
        "encoding"
    ]
    if found not in _MARKED:
        unmarked = (name for name, start in _UNMARKED.items() if re.match(start, content.read(8)))
        found = _checked(given) if given else next(unmarked, found or "utf-8")
    text = Text(content, found)
    if "\0" in content.read(CHUNK_BYTES >> 4).decode(text.encoding, "replace"):
        problem = "is neither text nor a known kind of table. Save it as CSV."
        raise content.error("unsupported_file", problem)
    is_guess = found == "cp1252" and not given
    if is_guess and (word := _GARBLED.search(evidence.decode(found, "replace"))):
        problem = f"reads {show(word[0])} as Windows-1252. {_ASK} If that is right, name cp1252."
        raise content.error("invalid_encoding", problem, "encoding")
    return text


def _from_first_high_byte(content: Content) -> bytes:
    """From the byte before it. Only these tell encodings apart, and they may come very late."""
    with content.open() as stream:
        while chunk := stream.read(CHUNK_BYTES):
            if not chunk.isascii():
                start = len(chunk) - len(chunk.lstrip(_ASCII))
                return chunk[max(start - 1, 0) :] + stream.read(CHUNK_BYTES)
    return b""


def _checked(given: str) -> str:
    try:
        name = codecs.lookup(given).name
        "".encode(name)
    except (LookupError, ValueError):
        name = "undefined"
    if name in _NOT_FOR_FILES:
        message = f"«encoding» is {show(given)}. Use a name such as utf-8, cp1251 or shift_jis."
        raise InputError("invalid_value", message, "encoding")
    # These three expect a byte-order mark, and the file has none.
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)
