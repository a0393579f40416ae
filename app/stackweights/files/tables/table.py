"""A table whose columns can be seen as numbers, or as the text that was written."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, Notice, show, suggest
from stackweights.core.headings import name_key
from stackweights.files.sources import file_error, show_file
from stackweights.files.tables.numbers import (
    MISSING,
    Texts,
    has_fraction,
    marks_that_fit,
    parse_numbers,
    to_floats,
)

MOST_COLUMNS = 50_000
_GLANCE_ROWS = 200
_TRUTHS = {"false": 0, "true": 1}


class Column:
    """`load_cells` is called only if the text is needed; `numbers` saves parsing it."""

    def __init__(
        self,
        name: str,
        load_cells: Callable[[], Texts],
        numbers: Floats | None = None,
        decimal: str | None = ".",
        is_decimal_forced: bool = False,
    ) -> None:
        self.name = name
        self.list_name: str | None = None  # of the column of lists that this is one place in
        self._load_cells = load_cells
        self._numbers = numbers
        self._decimal = (decimal, is_decimal_forced)

    @classmethod
    def of_arrow(cls, name: str, values: Any) -> "Column":
        """From a typed column, as Parquet and numpy have them."""
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        numbers = to_floats(values) if is_number else None
        return cls(name, lambda: tidy(pc.cast(values, pa.string())), numbers)

    @cached_property
    def cells(self) -> Texts:
        """As written, less the spaces around them; null where empty."""
        cells = self._load_cells()
        return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

    @property
    def has_cells(self) -> bool:
        return bool(self.cells.null_count < len(self.cells))

    @cached_property
    def _parsed(self) -> tuple[Floats | None, int | None]:
        if self._numbers is not None:
            return self._numbers, None
        glance = self.cells.drop_null()[:_GLANCE_ROWS].to_pylist()
        filled = [cell for cell in glance if cell not in MISSING]
        if sum(bool(marks_that_fit(cell)) for cell in filled) < len(filled) / 2:
            return None, None
        numbers, strays = parse_numbers(self.cells, *self._decimal)
        return numbers, int(strays.argmax()) if strays.any() else None

    @property
    def numbers(self) -> Floats | None:
        """[n] with NaN where a value is missing; None if any cell is other text."""
        return self._parsed[0] if self.stray_row is None else None

    @property
    def numbers_or_nan(self) -> Floats | None:
        """As `numbers`, but stray text in a column of numbers counts as missing."""
        return self._parsed[0]

    @property
    def stray_row(self) -> int | None:
        """The first cell that is not a number, in a column that is mostly numbers."""
        return self._parsed[1]

    @cached_property
    def holds_broken_fractions(self) -> bool:
        """Whether the column would be scores, but for a cell that is not a number."""
        if self.stray_row is None:
            return False
        return any(map(has_fraction, self.cells.drop_null()[:_GLANCE_ROWS].to_pylist()))

    @cached_property
    def has_fractions(self) -> bool:
        if self.numbers is None:
            return False
        parts = (self.numbers[:_GLANCE_ROWS], self.numbers)
        return any((np.floor(part) < part).any() for part in parts)

    @property
    def holds_shares(self) -> bool:
        """Whether the column has fractions, and all lie from 0 to 1."""
        numbers = self.numbers
        if numbers is None or not self.has_fractions:
            return False
        return bool(np.fmin.reduce(numbers) >= -0.002 and np.fmax.reduce(numbers) <= 1.002)

    @cached_property
    def flags(self) -> Floats | None:
        """[n] if the column has only 0 and 1, or false and true, and perhaps gaps."""
        numbers = self.numbers
        if numbers is None and len(self.distinct[0]) <= 2:
            words, codes = self.distinct
            truths = [_TRUTHS.get(word.lower(), -1) for word in words.to_pylist()]
            numbers = np.array([*truths, np.nan])[codes]
        if numbers is None or self.has_fractions or self.is_empty:
            return None
        return numbers if (np.isin(numbers, (0, 1)) | np.isnan(numbers)).all() else None

    @cached_property
    def is_empty(self) -> bool:
        numbers = self.numbers
        return numbers is not None and not self.has_fractions and bool(np.isnan(numbers).all())

    @cached_property
    def distinct(self) -> tuple[Texts, Indices]:
        """The distinct cells, and [n] positions among them, with -1 for an empty cell."""
        encoded = self.cells.dictionary_encode()
        return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy().astype(np.intp)

    @cached_property
    def is_unique(self) -> bool:
        """Whether every row has a value of its own."""
        numbers = self.numbers
        if numbers is not None and (numbers[1:] > numbers[:-1]).all():
            return not np.isnan(numbers[0])
        return bool(len(self.distinct[0]) == len(self.cells))

    def blank(self, words: Collection[str], number: float | None = None) -> None:
        """Empty the cells that spell one of `words`, or `number`."""
        numbers = self.numbers_or_nan
        is_blank = np.zeros(0, dtype=bool) if numbers is None else numbers == number
        if self.numbers is None:
            is_word = pc.is_in(self.cells, pa.array(list(words), pa.string())).to_numpy(False)
            is_blank = is_word if numbers is None else is_word | is_blank
        if is_blank.any():
            cells = pc.if_else(is_blank, None, self.cells)
            self._load_cells = lambda: cells
            if self._numbers is not None:
                self._numbers = np.where(is_blank, np.nan, self._numbers)
            for name, member in vars(Column).items():
                if isinstance(member, cached_property):
                    self.__dict__.pop(name, None)

    def texts(self) -> list[str | None]:
        return list(self.cells.to_pylist())

    def values(self) -> NDArray[Any]:
        """The numbers, or else an object array of text and None."""
        if self.numbers is not None:
            return self.numbers
        words, codes = self.distinct
        return np.array([*words.to_pylist(), None], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class Table:
    file: str
    columns: list[Column]
    n_rows: int
    form: str  # how the file was saved, in a few words
    warnings: tuple[Notice, ...] = ()
    inner_empty_rows: int = 0  # dropped from between other rows
    has_header: bool = True  # without one, the columns are named 0, 1, …
    rows_before: int = 0  # in the file, if this is one batch of it

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def described(self) -> str:
        return f"{self.n_rows:,} rows; {self.form}"

    def find(self, name: str) -> Column | None:
        """The column of that name, or else the only one that differs in case or punctuation."""
        exact = next((column for column in self.columns if column.name == name), None)
        if exact is not None or not (key := name_key(name)):
            return exact
        alike = [column for column in self.columns if name_key(column.name) == key]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str, option: str = "files") -> Column:
        if (column := self.find(name)) is None:
            problem = f"has no column {show(name)}. {suggest(name, self.names)}"
            raise file_error(self.file, "unknown_column", problem, option)
        return column

    def cell_error(self, code: str, column: Column, row: int, fix: str, option: str) -> InputError:
        cell = column.cells[row].as_py()
        return InputError(
            code,
            f"Column {show(column.name)} of {show_file(self.file)} has "
            f"{'no value' if cell is None else show(cell)} in data row "
            f"{self.rows_before + row + 1:,}. {fix}",
            option,
        )

    def numbers_of(self, column: Column, option: str = "files") -> Floats:
        """The column's numbers, or an error that names the first cell that is not one."""
        if column.numbers is not None:
            return column.numbers
        row = column.stray_row
        if row is None:
            cells = enumerate(column.texts())
            row = next(
                i for i, cell in cells if cell and cell not in MISSING and not marks_that_fit(cell)
            )
        if marks_that_fit(column.cells[row].as_py()):
            fix = "Its comma may mark decimals or thousands: set «decimal» to ',' or '.'."
            raise self.cell_error("ambiguous_number", column, row, fix, "decimal")
        fix = "That is not a number. Correct it, or leave the column out."
        if option == "scores":
            fix += " If it means that there is no score, set «abstain» to it."
        raise self.cell_error("not_a_number", column, row, fix, option)


def tidy(cells: Texts) -> Texts:
    """Trim spaces and the apostrophe that guards text in a spreadsheet; empty cells become null."""
    cells = pc.utf8_trim(cells, " \t\r\n\u00a0\u202f\u200b\ufeff\x1a")
    if pc.any(pc.or_(pc.starts_with(cells, "'"), pc.starts_with(cells, '="'))).as_py():
        cells = pc.replace_substring_regex(cells, r"^'([-=+@])", r"\1")
        cells = pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def check_width(file: str, width: int) -> None:
    if width > MOST_COLUMNS:
        problem = f"has {width:,} columns, past the limit of {MOST_COLUMNS:,}. Use .npz instead."
        raise file_error(file, "too_many_columns", problem)
