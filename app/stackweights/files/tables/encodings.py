"""Which characters a text file's bytes stand for."""

import codecs
from dataclasses import dataclass

from stackweights.core.errors import InputError, show
from stackweights.files.sources import Content

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE_BYTES = 1 << 16
# Python counts these among text encodings, but no file is saved in them.
_NOT_FOR_FILES = ("idna", "punycode", "undefined", "unicode-escape", "raw-unicode-escape", "utf-7")


@dataclass(frozen=True)
class Encoding:
    name: str
    start: int = 0  # bytes of the byte-order mark
    is_guess: bool = False  # UTF-8, as far as the start of the file shows

    def decode(self, content: Content, count: int = -1) -> str:
        """The first `count` bytes, or all of them."""
        data = content.read(count, self.start)
        try:
            text = codecs.getincrementaldecoder(self.name)().decode(data, final=len(data) != count)
        except UnicodeError:
            if self.is_guess:
                raise
            problem = f"is not valid {self.name} text. Name its encoding with --encoding."
            raise content.error("invalid_encoding", problem, "encoding") from None
        if "\0" in text:
            problem = "is neither text, Parquet nor a NumPy file. Save it as CSV."
            raise content.error("unsupported_file", problem)
        return text


WINDOWS = Encoding("cp1252")


def find_encoding(content: Content, given: str | None) -> Encoding:
    """A byte-order mark wins over the `given` name, which may be meant for the other files."""
    head = content.read(_SAMPLE_BYTES)
    for mark, name in _MARKS:
        if head.startswith(mark):
            return Encoding(name, len(mark))
    if given is not None:
        return Encoding(_check_name(given))
    # Without a mark, UTF-16 shows in the zero bytes of digits and commas.
    for name, zeros in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if zeros.count(0) > len(zeros) / 2:
            return Encoding(name)
    return Encoding("utf-8", is_guess=True)


def _check_name(given: str) -> str:
    try:
        name = codecs.lookup(given).name
        "".encode(name)
    except (LookupError, ValueError):
        name = "undefined"
    if name in _NOT_FOR_FILES:
        message = f"'encoding' is {show(given)}. Use a name such as utf-8, cp1251 or shift_jis."
        raise InputError("invalid_value", message, "encoding")
    # These three expect a byte-order mark, and the file has none.
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)
