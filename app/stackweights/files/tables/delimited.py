"""Delimited text as a table: whole, or a batch of rows at a time."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from stackweights.core.errors import Notice, show
from stackweights.core.limits import Limits
from stackweights.core.parallel import map_folds, thread_budget
from stackweights.files.sources import CHUNK_BYTES, show_file
from stackweights.files.tables import data_rows
from stackweights.files.tables.layout import DELIMITERS, Layout, find_layout
from stackweights.files.tables.numbers import Texts, to_floats
from stackweights.files.tables.parsing import Rows
from stackweights.files.tables.table import Column, Table, tidy
from stackweights.files.tables.text import Text


def read_delimited(text: Text, limits: Limits, decimal: str | None) -> Table:
    content, layout = text.content, find_layout(text)
    _check_size(text, layout, limits)
    if text.is_utf8:
        data, start = content.data, len(layout.skipped_text.encode())
        start += len(BOM_UTF8) * (content.read(len(BOM_UTF8)) == BOM_UTF8)
    else:
        data, start = text.read()[len(layout.skipped_text) :].encode(), 0
    rows = Rows(content.name, layout, data, start, layout.skipped_lines)
    table = _Builder(text, rows, decimal).table(limits)
    if not table.n_rows:
        raise content.error("empty_file", "has a header but no rows. Add the rows.")
    # A heading that is as empty as its column is what a spreadsheet's padding leaves.
    return replace(table, columns=[c for c in table.columns if c.name or c.has_cells])


def delimited_batches(
    text: Text, limits: Limits, decimal: str | None, size: int
) -> Iterator[Table]:
    """Tables of about `size` characters, which all have the same columns."""
    layout = find_layout(text)
    lines_before, rows_before = layout.skipped_lines, 0
    with text.open() as stream:
        stream.read(len(layout.skipped_text))

        def next_block() -> str:
            pieces = [stream.read(size) + stream.readline()]
            is_in_quotes = pieces[0].count(layout.quote) % 2
            while is_in_quotes and (line := stream.readline()):
                pieces.append(line)
                is_in_quotes ^= line.count(layout.quote) % 2
            return "".join(pieces)

        while block := next_block():
            rows = Rows(text.content.name, layout, block.encode(), 0, lines_before)
            table = _Builder(text, rows, decimal).table(limits)
            yield replace(table, rows_before=rows_before)
            lines_before += block.count("\n")
            rows_before += table.n_rows


def _check_size(text: Text, layout: Layout, limits: Limits) -> None:
    """Count the lines first if the file could hold too many cells."""
    content, width = text.content, len(layout.names)
    usual_line = min((len("".join(row)) for row in layout.sample), default=0)
    could_be_ragged = not layout.is_plain or usual_line < width
    if content.size * (width if could_be_ragged else 0.5) <= limits.cells:
        return
    end = b"\r" if b"\n" not in content.read(CHUNK_BYTES) else b"\n"
    lines = -layout.skipped_lines
    with content.open() as stream:
        while chunk := stream.read(CHUNK_BYTES):
            lines += chunk.count(end)
            limits.check("cells", lines * width, "files")


class _Builder:
    def __init__(self, text: Text, rows: Rows, decimal: str | None) -> None:
        self.text = text
        self.rows = rows
        self.layout = rows.layout
        self.is_decimal_forced = decimal is not None
        self.decimal = decimal or self.layout.decimal

    def table(self, limits: Limits) -> Table:
        arrays, notes = self._parse(limits)
        arrays = [tidy(array) if array.type == pa.string() else array for array in arrays]
        names = self._names()
        kept = data_rows.filled_rows(arrays)
        filled = np.flatnonzero(kept)
        inner_empty_rows = int(filled[-1] + 1 - len(filled)) if len(filled) else 0
        is_comment = data_rows.comments(arrays)
        kept &= ~is_comment & ~data_rows.repeated_headers(arrays, names)
        footers = data_rows.footers(arrays, kept)
        kept[footers] = False
        # A comment with the table's own shape could have been meant as a row.
        doubtful = np.flatnonzero(is_comment).tolist() if len(arrays) > 1 else []
        notes += [arrays[0][row].as_py() for row in (*footers, *doubtful)]
        n_rows = int(kept.sum())
        limits.check("cells", n_rows * len(names), "files")
        mask = None if kept.all() else kept

        def column_at(j: int) -> Column:
            # Let go of each Arrow column once it is copied, so that few are held twice.
            array, arrays[j] = _filter(arrays[j], mask), None
            if array.type == pa.string():
                return Column(names[j], lambda: array, None, self.decimal, self.is_decimal_forced)
            return Column(names[j], partial(self._read_again_as_text, j, mask), to_floats(array))

        with thread_budget():
            columns = list(map_folds(column_at, range(len(names)), cells=n_rows * len(names)))
        # Arrow's allocator would keep the memory, though the rest of the work is numpy's.
        pa.default_memory_pool().release_unused()
        notices = self._notices(notes)
        has_header = self.layout.has_header
        return Table(
            self.rows.file, columns, n_rows, self._form(), notices, inner_empty_rows, has_header
        )

    def _parse(self, limits: Limits) -> tuple[list[Any], list[str]]:
        if arrays := self.rows.parse_regular(self.decimal or "."):
            return arrays, []
        with self.text.open():  # which words an error in decoding
            return self.rows.parse_uneven(limits)

    def _names(self) -> list[str]:
        if not self.layout.has_header:
            return [str(j) for j in range(len(self.layout.names))]
        return [name or "" for name in tidy(pa.array(self.layout.names, pa.string())).to_pylist()]

    def _read_again_as_text(self, j: int, mask: Any) -> Texts:
        return _filter(tidy(self.rows.parse_columns({j: pa.string()})[0]), mask)

    def _notices(self, notes: Sequence[str]) -> tuple[Notice, ...]:
        if not notes:
            return ()
        lines = f"{len(notes):,} lines, such as" if len(notes) > 1 else "The line"
        message = f"{lines} {show(notes[0])} in {show_file(self.rows.file)}: not data, so skipped."
        return (Notice("rows_skipped", message),)

    def _form(self) -> str:
        layout = self.layout
        traits = (
            "ARFF" if layout.is_arff else DELIMITERS.get(layout.delimiter, "text"),
            "decimal commas" * (self.decimal == ","),
            self.text.encoding * (not self.text.is_utf8),
            "no header" * (not layout.has_header),
        )
        return ", ".join(filter(None, traits))


def _filter(array: Any, mask: Any) -> Any:
    return array if mask is None else array.filter(mask)
