"""From a user's table to the bounded, numeric sample that meta-features describe."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show
from stackweights.core.fields import as_list, single
from stackweights.prior.meta.labels import read_labels
from stackweights.prior.meta.names import Problem

MOST_ROWS = 2_000
MOST_COLUMNS = 256
_MISSING_WORDS = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "nat"})


@dataclass(frozen=True, eq=False)
class Sample:
    """`values` is [rows, columns]: numbers or category codes, with NaN where a cell is empty."""

    values: Floats
    categorical: NDArray[np.bool_]  # [columns]
    labels: Indices  # [rows], numbered from 0 with no gaps
    class_counts: Indices  # of the whole table
    n_features: int  # of the whole table
    targets: Floats | None  # [rows] of a regression, whose `labels` are their quartiles


@dataclass(frozen=True)
class _Table:
    """Any kind of table. `cells(column, rows)` reads no more than it is asked for."""

    n_rows: int
    names: Sequence[Any]
    cells: Callable[[int, Indices], Any]
    declared_categories: frozenset[int] = frozenset()


def take_sample(
    features: Any, labels: Any, problem: Problem | None, places: Indices | None = None
) -> Sample:
    """`places` says which rows of the table the labels are of, if not of all."""
    table, (codes, targets) = _open(features), read_labels(labels, problem)
    if places is not None and places.max() < table.n_rows:
        cells = table.cells
        table = replace(table, n_rows=len(places), cells=lambda j, rows: cells(j, places[rows]))
    if table.n_rows == 0 or len(table.names) == 0:
        _refuse("'features' is empty. Give at least one row and one column.")
    if table.n_rows != len(codes):
        raise InputError(
            "length_mismatch",
            f"'features' has {table.n_rows:,} rows and 'labels' has {len(codes):,}. "
            "Give one row of features per label.",
            "features",
        )
    class_counts = np.bincount(codes)
    if len(class_counts) < 2:
        raise InputError("one_class", "'labels' has one class. Give at least two.", "labels")
    rows, columns = _some(table.n_rows, MOST_ROWS), _some(len(table.names), MOST_COLUMNS)
    values, categorical = zip(*(_column(table, int(j), rows) for j in columns), strict=True)
    sampled = np.unique(codes[rows], return_inverse=True)[1]
    return Sample(
        np.column_stack(values),
        np.array(categorical),
        sampled,
        class_counts,
        len(table.names),
        None if targets is None else targets[rows],
    )


def _some(count: int, most: int) -> Indices:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _refuse(message: str) -> NoReturn:
    raise InputError("invalid_value", message, "features")


def _open(features: Any) -> _Table:
    if hasattr(features, "iloc") and features.ndim == 2:  # pandas
        kinds = enumerate(features.dtypes)
        return _Table(
            len(features),
            list(features.columns),
            lambda j, rows: features.iloc[rows, j].to_numpy(dtype=object, na_value=None),
            frozenset(j for j, kind in kinds if kind.name == "category"),
        )
    if hasattr(features, "column_names"):  # Arrow
        return _Table(
            len(features), features.column_names, lambda j, rows: features[j].take(rows).to_pylist()
        )
    if hasattr(features, "to_series") and hasattr(features, "columns"):  # polars
        return _Table(
            len(features), features.columns, lambda j, rows: features.to_series(j)[rows].to_list()
        )
    if hasattr(features, "tocsc"):  # SciPy's sparse matrices
        matrix = features.tocsc()
        n_rows, width = matrix.shape
        return _Table(n_rows, range(width), lambda j, rows: matrix[:, [j]].toarray()[rows, 0])
    if isinstance(features, np.ndarray) and features.ndim == 2:
        array = np.asarray(features)
        return _Table(len(array), range(array.shape[1]), lambda j, rows: array[rows, j])
    if isinstance(features, Mapping):
        return _from_columns(list(features), [as_list(column) for column in features.values()])
    if isinstance(features, str | bytes) or not hasattr(features, "__len__"):
        _refuse(f"'features' is {show(features)}. Give a table, as [sample][feature].")
    return _from_rows(as_list(features))


def _from_columns(names: list[Any], columns: list[list[Any]]) -> _Table:
    n_rows = _common_length(columns, lambda j: f"column {show(names[j])}")
    return _Table(n_rows, names, lambda j, rows: [columns[j][i] for i in rows])


def _from_rows(records: list[Any]) -> _Table:
    if all(isinstance(record, Mapping) for record in records):
        names = list(dict.fromkeys(name for record in records for name in record))
        return _Table(len(records), names, lambda j, rows: [records[i].get(names[j]) for i in rows])
    lists = [record if isinstance(record, list) else as_list(record) for record in records]
    width = _common_length(lists, lambda i: f"row {i}")
    return _Table(len(lists), range(width), lambda j, rows: [lists[i][j] for i in rows])


def _common_length(lists: list[list[Any]], describe: Callable[[int], str]) -> int:
    for i, items in enumerate(lists):
        if len(items) != len(lists[0]):
            _refuse(
                f"In 'features', {describe(i)} has {len(items):,} values and {describe(0)} has "
                f"{len(lists[0]):,}. Give equal lengths, with null for an empty cell."
            )
    return len(lists[0]) if lists else 0


def _column(table: _Table, column: int, rows: Indices) -> tuple[Floats, bool]:
    """The sampled cells of one column, and whether they are categories."""

    def refuse(position: int, value: Any) -> NoReturn:
        _refuse(
            f"'features' has {show(value)} at row {rows[position]}, column "
            f"{show(table.names[column])}. Give a finite number, text, or null."
        )

    cells = table.cells(column, rows)
    if not (isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"):
        cells = [_plain(cell) for cell in cells]
        for position, cell in enumerate(cells):
            if isinstance(cell, list | tuple | Mapping | np.ndarray):
                refuse(position, cell)
        if column in table.declared_categories or any(isinstance(cell, str) for cell in cells):
            codes: dict[Any, int] = {}
            coded = [np.nan if c is None else codes.setdefault(c, len(codes)) for c in cells]
            return np.array(coded, dtype=np.float64), True
    numbers = np.array(cells, dtype=np.float64)
    for infinite in np.flatnonzero(np.isinf(numbers)):
        refuse(int(infinite), numbers[infinite])
    return numbers, False


def _plain(cell: Any) -> Any:
    """A cell as a float, text, or None when it is empty. Nested values are left as they are."""
    cell = single(cell)
    if cell is None or isinstance(cell, list | tuple | Mapping | np.ndarray):
        return cell
    if not isinstance(cell, Real | Decimal):
        cell = str(cell).strip()
        if cell.lower() in _MISSING_WORDS:
            return None
    try:
        number = float(cell)
    except ValueError:
        return cell
    except OverflowError:
        return math.inf
    return None if math.isnan(number) else number
