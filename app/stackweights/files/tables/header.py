"""Where the header is among a file's first rows, and whether it has one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stackweights.files.names import is_familiar
from stackweights.files.tables.numbers import MISSING, has_fraction, marks_that_fit

Row = Sequence[str]

_MOST_TITLE_ROWS = 30
_BODY_ROWS = 40
# pandas numbers its columns unless it is given names, and classes are often numbers too.
_DEFAULT_NAME = re.compile(r"-?\d+(\.0)?")

_UNIT = re.compile(r"|[-–%]|[(\[].*[)\]]")


@dataclass(frozen=True)
class Header:
    names: list[str] | None  # None when the file starts with data
    width: int
    first_data_row: int


def find_header(rows: Sequence[Row]) -> Header:
    """`rows` are the first records, trimmed, with empty ones in place."""
    width = usual_width(rows)
    filled = [i for i, row in enumerate(rows) if any(row)]
    body = _Body([rows[i] for i in filled[-max(1, len(filled) // 2) :][:_BODY_ROWS]], width)
    starts = [i for i in filled[:_MOST_TITLE_ROWS] if not body.is_title(rows[i])] or filled
    first = starts[0]
    for following in starts[1:-1]:
        row, below = rows[first], rows[following]
        if names := _two_level_names(row, below, body):
            return _with_index_name(names, rows, following + 1)
        if _gives_units(below, body) or not body.is_better_header(below, row):
            break
        first = following
    rest = _Body([rows[i] for i in filled if i > first][:_BODY_ROWS], width)
    if not rest.is_header(rows[first]):
        return Header(None, width, first)
    names = list(rows[first])
    if first + 2 < len(rows) and _gives_units(rows[first + 1], rest):
        first += 1
    # R's write.table gives the row names no heading.
    if len(names) == width - 1 and rest.starts_with_row_names():
        names.insert(0, "")
    return Header(names, max(width, len(names)), first + 1)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields; later rows win a tie, as titles come first."""
    return Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)[0][0]


class _Body:
    """What the data rows look like, column by column."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self.rows = rows
        self.columns = [[row[j] for row in rows if j < len(row) and row[j]] for j in range(width)]
        self.numeric = [j for j, cells in enumerate(self.columns) if _are_numbers(cells[:8])]

    def is_title(self, row: Row) -> bool:
        """Too few cells to be the header."""
        in_use = sum(map(bool, self.columns))
        filled = sum(map(bool, row))
        if filled == 1 and in_use == 2:
            return bool(row[0]) and not (len(row) == 1 and is_familiar(row[0]))
        return filled < max(min(2, in_use), in_use // 2)

    def words_over_numbers(self, row: Row) -> int:
        cells = (row[j] for j in self.numeric if j < len(row))
        return sum(cell not in MISSING and not marks_that_fit(cell) for cell in cells)

    def is_better_header(self, row: Row, above: Row) -> bool:
        """Whether `above` was a title that happened to be wide."""
        if any(map(has_fraction, row)) or (self.numeric and not self.words_over_numbers(row)):
            return False
        if self.numeric and sum(map(bool, above)) < sum(map(bool, row)):
            return True
        ours, theirs = (self._merit(cells) for cells in (row, above))
        return ours > theirs or (ours == theirs and bool(self.numeric) and len(set(row)) > 1)

    def _merit(self, row: Row) -> tuple[int, int]:
        fresh = [cell for cell, cells in zip(row, self.columns, strict=False) if cell not in cells]
        return sum(map(is_familiar, fresh)), len(set(row) - {""})

    def is_header(self, row: Row) -> bool:
        if not self.rows:
            return not all(marks_that_fit(cell) for cell in row if cell)
        if self.words_over_numbers(row):
            return True
        if any(map(has_fraction, row)):
            return False
        if self._merit(row)[0] or (not row[0] and len(self.columns[0]) == len(self.rows) > 1):
            return True
        cells = [(row[j], self.columns[j]) for j in self.numeric if j < len(row)]
        if cells:
            are_names = all(_DEFAULT_NAME.fullmatch(cell) for cell, _ in cells)
            counts_columns = [*row] == [str(j) for j in range(len(row))]
            scored = [any(map(has_fraction, below)) for _, below in cells]
            is_distinct = len(set(row)) == len(row) and "0.0" not in row
            return are_names and is_distinct and (all(scored) or (counts_columns and len(row) > 2))
        return not all(cell in below for cell, below in zip(row, self.columns, strict=False))

    def starts_with_row_names(self) -> bool:
        ends_filled = any(row[-1] for row in self.rows)
        return ends_filled and len(set(self.columns[0])) == len(self.rows)


def _are_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell not in MISSING]
    return sum(bool(marks_that_fit(cell)) for cell in present) > len(present) / 2


def _gives_units(row: Row, body: _Body) -> bool:
    """A row such as `,(%),(%)` or `-,-,-` under the header."""
    has_marks = sum(map(bool, row)) > 1 and all(_UNIT.fullmatch(cell) for cell in row)
    return has_marks and bool(body.numeric) and not any(map(marks_that_fit, row))


def _two_level_names(upper: Row, lower: Row, body: _Body) -> list[str] | None:
    """`rf,rf,svm,svm` over `cat,dog,cat,dog`, as pandas writes it or merged cells leave it."""
    below = [cell for cell in lower if cell]
    repeats_below = len(set(below)) < len(below) and len(set(below)) > 1
    if len(upper) != len(lower) or not repeats_below or any(map(has_fraction, (*upper, *lower))):
        return None
    if not body.words_over_numbers(upper) or (all(upper) and len(set(upper)) == len(upper)):
        return None
    if not body.words_over_numbers(lower) and lower[0]:
        return None
    names, model = [], ""
    for top, bottom in zip(upper, lower, strict=True):
        model = top or model
        names.append("_".join(filter(None, (model, bottom))) if bottom else top)
    return names if len(set(names)) == len(names) else None


def _with_index_name(names: list[str], rows: Sequence[Row], start: int) -> Header:
    """Under two header rows, pandas gives the index's name a row of its own."""
    if not names[0] and rows[start][:1] and not any(rows[start][1:]):
        return Header([rows[start][0], *names[1:]], len(names), start + 1)
    return Header(names, len(names), start)
