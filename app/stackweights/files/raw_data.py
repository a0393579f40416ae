"""A data set's own table: features and labels, from which meta-features are computed."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.errors import Notice, show
from stackweights.core.headings import is_named, rank_as
from stackweights.core.limits import Limits
from stackweights.files.labels import read_labels
from stackweights.files.roles import Role
from stackweights.files.sources import Source, file_error, show_file
from stackweights.files.tables.any_table import read_table
from stackweights.files.tables.numbers import MISSING_WORDS
from stackweights.files.tables.table import Column, Table

_FEWEST_ROWS_TO_TELL = 20


@dataclass(frozen=True, eq=False)
class RawData:
    features: dict[str, NDArray[Any]]  # [n] floats with NaN, or objects: text and None
    labels: NDArray[Any]
    roles: list[Role]
    warnings: list[Notice]


def read_raw_data(
    source: Source,
    label_column: str | None,
    limits: Limits,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
) -> RawData:
    """The labels are in `label_column`, or else under a usual name, or else in the last column."""
    table = read_table(source, limits, decimal=decimal, encoding=encoding)
    warnings = list(table.warnings)
    label = (
        _find_label(table, warnings)
        if label_column is None
        else table.column(label_column, "label_column")
    )
    labels = _read_labels(table, label, limits)
    features: dict[str, NDArray[Any]] = {}
    roles = []
    for column in table.columns:
        role = "label" if column is label else "id" if _is_id(column, table.n_rows) else "feature"
        roles.append(Role(table.file, column.name, role))
        if role == "feature":
            name = column.name if column.name not in features else f"{column.name}.{len(roles)}"
            features[name] = _feature(table, column, warnings)
    if not features:
        problem = f"has no column beside the labels in {show(label.name)}. Add the features."
        raise file_error(table.file, "no_features", problem)
    return RawData(features, labels, roles, warnings)


def _read_labels(table: Table, column: Column, limits: Limits) -> NDArray[Any]:
    numbers = column.numbers
    if numbers is None or not (column.has_fractions or len(column.distinct[0]) > limits.classes):
        return read_labels(table, column, limits).to_array()
    if not np.isfinite(numbers).all():
        row, fix = int(np.isfinite(numbers).argmin()), "Give every row its label, or drop the row."
        raise table.cell_error("missing_label", column, row, fix, "labels")
    return numbers


def _find_label(table: Table, warnings: list[Notice]) -> Column:
    ranked = [(rank_as("label", c.name), c) for c in table.columns]
    named = [(rank, c) for rank, c in ranked if rank is not None and not c.has_fractions]
    named = named or [(0, column) for rank, column in ranked if rank == 0]
    others = (c for c in reversed(table.columns) if not _is_id(c, table.n_rows))
    last = next(others, table.columns[-1])
    label = min(reversed(named), key=lambda pair: pair[0])[1] if named else last
    # `y` and `class` also name features, so they are sure only in the last place.
    if not named or (label is not last and rank_as("label", label.name) != 0):
        message = (
            f"Column {show(label.name)} of {show_file(table.file)} is taken for the labels. "
            "Set «label_column» to confirm or change that."
        )
        warnings.append(Notice("label_column_guessed", message))
    return label


def _is_id(column: Column, n_rows: int) -> bool:
    if column.has_fractions or not column.is_unique:
        return False
    if is_named("id", column.name) or is_named("index", column.name):
        return True
    if n_rows < _FEWEST_ROWS_TO_TELL or column.stray_row is not None:
        return False
    return column.numbers is None or bool((np.diff(column.numbers) == 1).all())


def _feature(table: Table, column: Column, warnings: list[Notice]) -> NDArray[Any]:
    if column.numbers is not None:
        return column.numbers
    numbers = column.numbers_or_nan if column.holds_broken_fractions else None
    if column.stray_row is not None:
        outcome = "the column is read as categories" if numbers is None else "it counts as missing"
        fix = f"That is not a number like the rest, so {outcome}."
        error = table.cell_error("not_a_number", column, column.stray_row, fix, "files")
        warnings.append(Notice(error.code, error.template))
    if numbers is not None:
        return numbers
    words, codes = column.distinct
    cells = [
        None if word in MISSING_WORDS else unicodedata.normalize("NFC", word)
        for word in words.to_pylist()
    ]
    return np.array([*cells, None], dtype=object)[codes]
