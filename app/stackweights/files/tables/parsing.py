"""The rows of delimited text as Arrow columns."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stackweights.core.limits import Limits
from stackweights.files.sources import CHUNK_BYTES, file_error
from stackweights.files.tables.layout import ONE_COLUMN, Layout
from stackweights.files.tables.numbers import MISSING, has_fraction

# Follows the last line; if it does not come back as a row, a quote swallowed it.
_END = "\0"
_MOST_NOTES = 20
_LARGEST_BLOCK = 2**31 - 1


@dataclass(frozen=True)
class Rows:
    """UTF-8 lines of a file's data, from byte `start` on, with `lines_before` them in the file."""

    file: str
    layout: Layout
    data: bytes | Path
    start: int
    lines_before: int

    def parse_regular(self, decimal: str) -> list[Any] | None:
        """Columns of fractions are parsed as they are read. None if anything is out of line."""
        if not self.layout.is_plain:
            return None
        types = {j: _arrow_type(self.layout, j, decimal) for j in range(len(self.layout.names))}
        try:
            arrays = self.parse_columns(types, decimal)
        except pa.ArrowInvalid:
            return None
        ending = arrays[-1][-1].as_py() if len(arrays[-1]) else None
        may_be_unclosed = isinstance(ending, str) and any(end in ending for end in "\r\n")
        return None if may_be_unclosed else arrays

    def parse_columns(self, types: Mapping[int, Any], decimal: str = ".") -> list[Any]:
        longest_line = max((len("".join(row)) + len(row) for row in self.layout.sample), default=0)
        with self._open() as stream:
            return self._read_csv(stream, types, max(CHUNK_BYTES, 64 * longest_line), decimal)

    def parse_uneven(self, limits: Limits) -> tuple[list[Any], list[str]]:
        """Columns of text in which short rows are padded, and the lone cells that ended them."""
        with self._open() as stream:
            text = _respelled(codecs.decode(stream.read()), self.layout)
        n_lines = max(text.count("\n"), text.count("\r"))
        limits.check("cells", n_lines * len(self.layout.names), "files")
        odd: list[Any] = []
        arrays = self._read_text(f"{text}\n{self._padded(_END, 1)}", odd)
        numbers = np.array([row.number for row in odd], dtype=np.intp)
        even = np.setdiff1d(np.arange(1, len(arrays[0]) + len(odd) + 1), numbers, True)
        is_open = not len(even) or even[-1] < numbers.max(initial=0)
        if is_open or arrays[0][-1].as_py() != _END:
            rest = odd[-1].text if is_open else arrays[-1][-1].as_py()
            line = self.lines_before + text.count("\n") - rest.rstrip("\n").count("\n") + 2
            problem = f"has an unclosed quote or a huge field on line {line:,}. Correct that line."
            raise file_error(self.file, "unclosed_quote", problem)
        even, arrays = even[:-1], [array[:-1] for array in arrays]
        odd = [row for row in odd if row.text.strip() and not _is_comment(row)]
        notes: list[str] = []
        while odd and odd[-1].actual_columns == 1 and odd[-1].number > even.max(initial=0):
            notes.append(odd.pop().text)
            if len(notes) == _MOST_NOTES:
                break
        if odd:
            mended = self._read_text("\n".join(self._evened(row, text) for row in odd), [])
            order = np.argsort([*even, *(row.number for row in odd)])
            pairs = zip(arrays, mended, strict=True)
            arrays = [pa.chunked_array([*a.chunks, *b.chunks]).take(order) for a, b in pairs]
        return arrays, notes

    @property
    def _delimiter(self) -> str:
        return ONE_COLUMN if self.layout.delimiter == " " else self.layout.delimiter

    def _open(self) -> Any:
        data = self.data
        stream = pa.BufferReader(data) if isinstance(data, bytes) else pa.OSFile(bytes(data))
        stream.seek(self.start)
        return stream

    def _padded(self, row: str, n_fields: int) -> str:
        return row + self._delimiter * (len(self.layout.names) - n_fields)

    def _evened(self, row: Any, text: str) -> str:
        if row.actual_columns < row.expected_columns:
            return self._padded(row.text, row.actual_columns)
        filled = row.text.rstrip(f"{self._delimiter} ")
        n_fields = row.actual_columns - row.text.count(self._delimiter, len(filled))
        if n_fields > row.expected_columns:
            line = self.lines_before + text.count("\n", 0, text.find(row.text)) + 1
            raise file_error(
                self.file,
                "ragged_row",
                f"has {row.actual_columns} fields on line {line:,}, but {row.expected_columns} "
                "columns. Quote values that contain the delimiter, or remove the extra fields.",
            )
        return self._padded(filled, n_fields)

    def _read_text(self, text: str, odd: list[Any]) -> list[Any]:
        """Rows of another width go to `odd`."""
        data = f"{text}\n".encode()
        types = dict.fromkeys(range(len(self.layout.names)), pa.string())
        block_size = min(len(data) + 1, _LARGEST_BLOCK)
        return self._read_csv(pa.BufferReader(data), types, block_size, odd=odd)

    def _read_csv(
        self,
        stream: Any,
        types: Mapping[int, Any],
        block_size: int,
        decimal: str = ".",
        odd: list[Any] | None = None,
    ) -> list[Any]:
        layout = self.layout

        def set_aside(row: Any) -> str:
            assert odd is not None
            odd.append(row)
            return "skip"

        reading = pyarrow.csv.ReadOptions(
            column_names=[str(j) for j in range(len(layout.names))],
            block_size=block_size,
            use_threads=odd is None,  # With threads, Arrow does not number the odd rows.
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter,
            quote_char=layout.quote,
            escape_char="\\" if layout.quote == "'" else False,
            newlines_in_values=layout.has_quotes or odd is not None,
            # In a single column an empty line may be a gap, and is counted.
            ignore_empty_lines=len(layout.names) > 1,
            invalid_row_handler=None if odd is None else set_aside,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types={str(j): kind for j, kind in types.items()},
            include_columns=[str(j) for j in types],
            null_values=MISSING,
            decimal_point=decimal,
        )
        return list(pyarrow.csv.read_csv(stream, reading, parsing, converting).columns)


def _is_comment(row: Any) -> bool:
    """A row of another width is a comment, unless it ends as rows of scores do."""
    ending = re.split(r"[,;\t|]", row.text.rstrip(",;\t| "))[-1]
    is_row = row.actual_columns > 1 and has_fraction(ending) and not ending.startswith(" ")
    return bool(re.match(r"#+( |$)", row.text)) and not is_row


def _respelled(text: str, layout: Layout) -> str:
    """Arrow knows no ARFF comments, no runs of blanks, and no blanks before a quote."""
    text, quote = text.rstrip("\x1a"), layout.quote
    if layout.is_arff:
        text = re.sub(r"(?m)^%.*", "", text)
    quoted = r"'(?:[^'\\]|\\.)*+'" if quote == "'" else r'(?:"[^"]*+")++'
    if layout.delimiter == " ":
        text = re.sub(r"(?m)^#+( .*)?\r?$", "", text)
        gaps = rf"(?<!\S)({quoted})|(?<=\S)[ \t]++(?=\S)"
        text = re.sub(gaps, lambda found: found[1] or ONE_COLUMN, text)
    if f" {quote}" in text:
        delimiter = re.escape(layout.delimiter.strip(" ") or ONE_COLUMN)
        text = re.sub(rf"(?<![^{delimiter}\r\n]) *+({quoted})", r"\1", text)
    return text


def _arrow_type(layout: Layout, j: int, decimal: str) -> Any:
    """Whole numbers stay text, since they may be ids or labels, whose spelling matters."""
    cells = [row[j] for row in layout.sample[:20] if j < len(row) and row[j] not in MISSING]
    plain = re.compile(rf"-?\d*[{decimal}]?\d+([eE][-+]?\d+)?")
    is_fraction = any(map(has_fraction, cells)) and all(map(plain.fullmatch, cells))
    return pa.float64() if is_fraction else pa.string()
