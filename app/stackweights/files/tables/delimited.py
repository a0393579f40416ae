"""Delimited text. Arrow reads regular files at full speed, and Python's csv reads the rest."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stackweights.core.errors import Notice, show
from stackweights.core.limits import Limits
from stackweights.core.parallel import map_folds, thread_budget
from stackweights.files.sources import CHUNK_BYTES, Content, show_file
from stackweights.files.tables.encodings import WINDOWS, Encoding, find_encoding
from stackweights.files.tables.layout import DELIMITERS, Layout, find_layout, split_rows
from stackweights.files.tables.numbers import MISSING, Texts, has_fraction
from stackweights.files.tables.table import Column, Table, tidy, to_floats

_BATCH_CELLS = 500_000
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|summe|mean|average", re.IGNORECASE)
# Follows the last line; if it does not come back as a row, a quote swallowed it.
_END = "\0"


def read_delimited(
    content: Content, limits: Limits, decimal: str | None = None, encoding: str | None = None
) -> Table:
    try:
        return _Reader(content, find_encoding(content, encoding), decimal).read(limits)
    except UnicodeError:
        return _Reader(content, WINDOWS, decimal).read(limits)


class _Reader:
    def __init__(self, content: Content, encoding: Encoding, decimal: str | None) -> None:
        self.content = content
        self.encoding = encoding
        self.layout = find_layout(content, encoding)
        self.width = len(self.layout.names)
        self.is_decimal_forced = decimal is not None
        self.decimal = decimal or self.layout.decimal
        self.notes: list[str] = []

    def read(self, limits: Limits) -> Table:
        self._check_size(limits)
        arrays = self._read_regular() or self._read_irregular()
        arrays = [tidy(array) if array.type == pa.string() else array for array in arrays]
        kept, inner_empty_rows = self._find_data_rows(arrays)
        n_rows = len(arrays[0]) if kept is None else int(kept.sum())
        if n_rows == 0:
            raise self.content.error("empty_file", "has a header but no rows. Add the rows.")
        limits.check("cells", n_rows * self.width, "files")
        names = self._names()

        def column_at(j: int) -> Column | None:
            # Let go of each Arrow column once it is copied, so that few are held twice.
            array, arrays[j] = _filter(arrays[j], kept), None
            is_padding = not names[j] and array.null_count == n_rows
            return None if is_padding else self._column(j, names[j], array, kept)

        with thread_budget():
            found = map_folds(column_at, range(self.width), cells=n_rows * self.width)
        columns = [column for column in found if column is not None]
        # Arrow's allocator would keep the memory, though the rest of the work is numpy's.
        pa.default_memory_pool().release_unused()
        notices = tuple(Notice("rows_skipped", note) for note in self.notes[:3])
        return Table(self.content.name, columns, n_rows, self._form(), notices, inner_empty_rows)

    def _names(self) -> list[str]:
        if not self.layout.has_header:
            return [str(j) for j in range(self.width)]
        return [name or "" for name in tidy(pa.array(self.layout.names, pa.string())).to_pylist()]

    def _column(self, j: int, name: str, array: Any, kept: Any) -> Column:
        if array.type == pa.string():
            return Column(name, lambda: array, None, self.decimal, self.is_decimal_forced)
        return Column(name, partial(self._read_again_as_text, j, kept), to_floats(array))

    def _form(self) -> str:
        layout = self.layout
        traits = (
            "ARFF" if layout.is_arff else DELIMITERS.get(layout.delimiter, "text"),
            "decimal commas" * (self.decimal == ","),
            self.encoding.name * (self.encoding.name != "utf-8"),
            "no header" * (not layout.has_header),
        )
        return ", ".join(filter(None, traits))

    def _check_size(self, limits: Limits) -> None:
        """Count the lines first if the file could hold too many cells."""
        usual_line = min((len("".join(row)) for row in self.layout.sample), default=0)
        could_be_ragged = not self.layout.is_plain or usual_line < self.width
        if self.content.size * (self.width if could_be_ragged else 0.5) <= limits.cells:
            return
        end = b"\r" if b"\n" not in self.content.read(CHUNK_BYTES) else b"\n"
        lines = -self.layout.skipped_lines
        with self.content.open() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                lines += chunk.count(end)
                limits.check("cells", lines * self.width, "files")

    def _read_regular(self) -> list[Any] | None:
        """Columns of fractions are parsed as they are read. None if anything is out of line."""
        layout = self.layout
        if not layout.is_plain:
            return None
        types = {j: _arrow_type(layout, j, self.decimal or ".") for j in range(self.width)}
        try:
            arrays = self._read_with_arrow(types)
        except pa.ArrowInvalid:
            return None
        ending = arrays[-1][-1].as_py() if len(arrays[-1]) else None
        may_be_unclosed = isinstance(ending, str) and any(end in ending for end in "\r\n")
        return None if may_be_unclosed else arrays

    def _read_with_arrow(self, types: dict[int, Any]) -> list[Any]:
        layout, data = self.layout, self.content.data
        start = self.encoding.start + len(layout.skipped_text.encode())
        if self.encoding.name != "utf-8":
            data, start = self.encoding.decode(self.content).encode(), start - self.encoding.start
        longest_line = max((len("".join(row)) + len(row) for row in layout.sample), default=0)
        reading = pyarrow.csv.ReadOptions(
            column_names=[str(j) for j in range(self.width)],
            block_size=max(CHUNK_BYTES, 64 * longest_line),
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=layout.has_quotes,
            # In a single column an empty line may be a gap, and is counted.
            ignore_empty_lines=self.width > 1,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types={str(j): kind for j, kind in types.items()},
            include_columns=[str(j) for j in types],
            null_values=MISSING,
            decimal_point=self.decimal or ".",
        )
        with pa.BufferReader(data) if isinstance(data, bytes) else pa.OSFile(bytes(data)) as stream:
            stream.seek(start)
            return list(pyarrow.csv.read_csv(stream, reading, parsing, converting).columns)

    def _read_again_as_text(self, j: int, kept: Any) -> Texts:
        return _filter(tidy(self._read_with_arrow({j: pa.string()})[0]), kept)

    def _read_irregular(self) -> list[Any]:
        rows = self._even_rows()
        batches = []
        while batch := list(islice(rows, max(1, _BATCH_CELLS // self.width))):
            batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        return [pa.chunked_array([b[j] for b in batches], pa.string()) for j in range(self.width)]

    def _even_rows(self) -> Iterator[list[str]]:
        """Rows of the header's width. Short rows are padded, and lone notes at the end dropped."""
        notes: list[list[str]] = []
        for line, row in self._records():
            if any(cell.strip() for cell in row[self.width :]):
                raise self.content.error(
                    "ragged_row",
                    f"has {len(row)} fields on line {line:,}, but {self.width} columns. Quote "
                    "values that contain the delimiter, or remove the extra fields.",
                )
            padded = row[: self.width] + [""] * (self.width - len(row))
            if len(row) == 1 < self.width and len(notes) < 20:
                notes.append(padded)
            else:
                yield from notes
                notes.clear()
                yield padded
        for row in notes:
            self._note_footer(row[0])

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        layout = self.layout
        text = self.encoding.decode(self.content)[len(layout.skipped_text) :].rstrip("\x1a")
        comment = ("%",) if layout.is_arff else ("# ", "#\n", "#\r")
        lines = (match[0] for match in re.finditer(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+", text))
        uncommented = ("\n" if line.startswith(comment) else line for line in lines)
        reader = split_rows(chain(uncommented, [_END]), layout.delimiter, layout.quote)
        line = layout.skipped_lines + 1
        try:
            for row in reader:
                if row == [_END]:
                    return
                if row and row[-1].rstrip().endswith(_END):
                    break
                if len(row) > 1 or "".join(row).strip() or (row and self.width == 1):
                    yield line, row
                line = layout.skipped_lines + reader.line_num + 1
        except csv.Error:
            pass
        problem = f"has an unclosed quote or a huge field on line {line:,}. Correct that line."
        raise self.content.error("unclosed_quote", problem)

    def _find_data_rows(self, arrays: Sequence[Any]) -> tuple[Any, int]:
        """[n] which rows are data, or None for all; and the empty rows between them."""
        n_rows = len(arrays[0])
        kept = np.ones(n_rows, dtype=bool)
        if all(array.null_count for array in arrays):
            kept = reduce(pc.or_, map(pc.is_valid, arrays)).to_numpy(zero_copy_only=False).copy()
        rows = np.flatnonzero(kept)
        inner_empty_rows = int(rows[-1] + 1 - len(rows)) if len(rows) else 0
        for row in rows[:0:-1][:20]:
            cells = [array[row].as_py() for array in arrays]
            if not _is_footer(cells):
                break
            kept[row] = False
            self._note_footer(next(cell for cell in cells if cell is not None))
        if self.layout.has_header and all(array.type == pa.string() for array in arrays):
            # Files that were joined end to end repeat their header.
            names = zip(arrays, self._names(), strict=True)
            repeats = reduce(pc.and_, (pc.equal(a.fill_null(""), name) for a, name in names))
            if any(name.strip("-.0123456789") for name in self._names()) and self.width > 1:
                kept &= ~repeats.to_numpy(zero_copy_only=False)
        return (None if kept.all() else kept), inner_empty_rows

    def _note_footer(self, text: str) -> None:
        file = show_file(self.content.name)
        self.notes.append(f"The line {show(text)} at the end of {file} is not data: skipped.")


def _is_footer(cells: Sequence[Any]) -> bool:
    """A row of totals, or a sentence in an otherwise empty row."""
    filled = [cell for cell in cells if cell is not None]
    if len(cells) == 1 or not isinstance(cells[0], str):
        return False
    is_total = bool(_SUMMARY.fullmatch(cells[0])) and (None in cells or cells[0].lower() == "total")
    return is_total or (len(filled) == 1 and " " in cells[0] and len(cells) > 2)


def _arrow_type(layout: Layout, j: int, decimal: str) -> Any:
    """Whole numbers stay text, since they may be ids or labels, whose spelling matters."""
    cells = [row[j] for row in layout.sample[:20] if j < len(row) and row[j] not in MISSING]
    plain = re.compile(rf"-?\d*[{decimal}]?\d+([eE][-+]?\d+)?")
    is_fraction = any(map(has_fraction, cells)) and all(map(plain.fullmatch, cells))
    return pa.float64() if is_fraction else pa.string()


def _filter(array: Any, kept: Any) -> Any:
    return array if kept is None else array.filter(kept)
