"""The rows of a file that belong together: all of them, or one model's in a long file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Indices
from stackweights.core.errors import show
from stackweights.core.headings import is_named, name_key
from stackweights.core.limits import Limits
from stackweights.files.scores.ids import combined_codes
from stackweights.files.scores.long_forms import row_levels
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column


@dataclass(frozen=True, eq=False)
class Part:
    sheet: Sheet
    rows: Indices | slice
    name: str = ""  # the model, in a long file
    level: float | None = None  # the quantile, in a file of forecasts
    slots: Indices | None = None  # where each row goes in the result; None to stay in place
    n_slots: int = 0
    n_filled: int = 0  # the slots that get a row

    @property
    def size(self) -> int:
        return self.sheet.table.n_rows if isinstance(self.rows, slice) else len(self.rows)

    @property
    def has_repeats(self) -> bool:
        return self.size > self.n_filled

    @property
    def is_whole(self) -> bool:
        """Whether every slot gets exactly one row."""
        return self.size == self.n_filled == self.n_slots

    @property
    def shown(self) -> str:
        return f"model {show(self.name)} in {self.sheet.shown}" if self.name else self.sheet.shown

    @property
    def row_numbers(self) -> Indices:
        return np.arange(self.sheet.table.n_rows) if isinstance(self.rows, slice) else self.rows

    @property
    def targets(self) -> Indices | slice:
        """`slots`, as an index."""
        return slice(None) if self.slots is None else self.slots

    def in_order(self, values: NDArray[Any]) -> NDArray[Any]:
        """The values of a whole part's own rows, in the result's order."""
        return values if self.slots is None else values.take(self._order, axis=0)

    @cached_property
    def _order(self) -> Indices:
        order = np.empty(self.n_slots, dtype=np.intp)
        order[self.targets] = np.arange(self.size)
        return order


def split_by_model(sheet: Sheet, limits: Limits) -> list[Part]:
    keys: list[Column] = []
    codes = np.zeros(0, dtype=np.intp)
    for column in sorted(sheet.all_with("model"), key=lambda c: name_key(c.name) == "config"):
        refined = combined_codes([*keys, column])
        # A column that splits nothing further adds nothing to the models' names.
        if refined.max() > codes.max(initial=0) or (sheet.form != "plain" and not keys):
            keys, codes = [*keys, column], refined
    parts = [Part(sheet, slice(None))]
    if keys:
        limits.check("models", int(codes.max()) + 1, "model_column")
        groups = sorted(_groups(codes), key=lambda rows: rows[0])
        parts = [Part(sheet, g, "_".join(_key_text(sheet, c, g[0]) for c in keys)) for g in groups]
    return list(_split_by_level(parts, sheet)) if sheet.form == "forecasts" else parts


def _split_by_level(parts: list[Part], sheet: Sheet) -> Iterator[Part]:
    levels = row_levels(sheet)
    for part in parts:
        rows = part.row_numbers[~np.isnan(levels[part.rows])]
        distinct, codes = np.unique(levels[rows], return_inverse=True)
        for level, group in zip(distinct.tolist(), _groups(codes), strict=False):
            yield Part(sheet, rows[group], part.name, level)


def _groups(codes: Indices) -> list[Indices]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _key_text(sheet: Sheet, column: Column, row: int) -> str:
    text = column.cells[row].as_py() or "NA"
    is_name = is_named("model", column.name) or column.numbers is None or sheet.form != "plain"
    return text if is_name else f"{column.name}_{text}"
