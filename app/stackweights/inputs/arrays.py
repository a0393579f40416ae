"""Nested lists, records and data frames as arrays and named columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, show
from stackweights.inputs.labels import is_missing

# R writes the numbers that JSON lacks as text.
_NOT_FINITE = {"NA": np.nan, "NaN": np.nan, "Inf": np.inf, "-Inf": -np.inf}
_MOST_AXES = 3
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def named_columns(value: Any) -> dict[Any, Any] | None:
    """The columns of an object, a data frame or a list of records; None for anything else."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "columns") and hasattr(value, "to_numpy"):
        names = list(value.columns)
        if names == list(range(len(names))):
            return None
        check_distinct(names, "scores")
        return {name: value[name] for name in names}
    is_list = isinstance(value, list | tuple) and len(value) > 0
    if is_list and all(isinstance(record, Mapping) for record in value):
        # R leaves missing values out of a record, and adds row names as `_row`.
        keys = dict.fromkeys(key for record in value for key in record if key != "_row")
        if len(keys) * len(value) > 1_000 * (1 + sum(map(len, value))):
            message = f"The {len(value)} records of «scores» have {len(keys)} different keys."
            raise InputError("ragged_scores", f"{message} Give each the same keys.", "scores")
        return {key: [record.get(key) for record in value] for key in keys}
    return None


def is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 1


def record_if_row(scores: Any, models: Sequence[str]) -> Any:
    """One row of a pandas frame is a series, whose index names the models."""
    return [scores.to_dict()] if is_series(scores) and scores.index.isin(models).any() else scores


def stacked_outputs(outputs: list[Any]) -> NDArray[Any]:
    """[n, L] from scikit-learn's array for each label. One that it never saw has one column."""
    return np.column_stack([one[:, -1] * (one.shape[1] - 1) for one in map(np.asarray, outputs)])


def check_distinct(names: Iterable[Any], field: str) -> None:
    listed = list(names)
    seen = set()
    for name in listed:
        if name in seen:
            raise InputError(
                "repeated_model",
                f"«{field}» has {len(listed)} names but only {len(set(listed))} distinct ones: "
                f"{show(name)} is repeated. Give each model its own name.",
                field,
            )
        seen.add(name)


def to_array(
    value: Any, subject: str, field: str = "scores", is_blank: Callable[[Any], bool] | None = None
) -> NDArray[Any]:
    """A rectangular array: of numbers where it can be, with NaN for null, else of objects.

    A value for which `is_blank` holds may stand in place of a list, as null may.
    """
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and value.dtype.kind in "biuf":
        value = np.ma.filled(value.astype(np.float64), np.nan)
    if not isinstance(value, list | tuple | range):
        value = np.asarray(value) if hasattr(value, "__array__") else np.array([value], object)
        if value.dtype.kind != "O":
            return np.atleast_1d(value)
        value = np.atleast_1d(value).tolist()
    cells = _rectangle(list(value), subject, field, is_blank)
    kinds = set(map(type, cells.flat))
    if kinds <= {bool}:
        return cells.astype(bool)
    try:
        return cells.astype(np.float64) if kinds <= {float, int, type(None)} else cells
    except OverflowError:
        return cells


def to_floats(array: NDArray[Any], subject: str, field: str = "scores") -> Floats:
    """Numbers from an array of `to_array`, with NaN for what is missing."""
    if array.dtype.kind in "biuf":
        return np.asarray(array, dtype=np.float64)
    numbers = np.empty(array.size)
    for index, cell in enumerate(array.flat):
        if is_missing(cell) or (isinstance(cell, str) and cell in _NOT_FINITE):
            numbers[index] = _NOT_FINITE[cell] if isinstance(cell, str) else np.nan
        elif isinstance(cell, Real | Decimal | np.bool_):
            numbers[index] = (
                float(cell) if not isinstance(cell, int) or abs(cell) < 1e300 else np.inf
            )
        elif (spelled := number_in(cell)) is not None:
            numbers[index] = spelled
        else:
            row = np.unravel_index(index, array.shape)[0]
            fix = ", or name that value in «abstain» if it stands for no score" * (
                field == "scores"
            )
            message = f"{subject} has {show(cell)} at row {row}. Give a number there{fix}."
            raise InputError("not_a_number", message, field)
    return numbers.reshape(array.shape)


def number_in(cell: Any) -> float | None:
    """The number that a text such as "0.93" spells."""
    return float(cell) if isinstance(cell, str) and _NUMBER.fullmatch(cell.strip()) else None


def has_fractions(numbers: NDArray[Any]) -> bool:
    """Whether any is not whole, and so cannot be a label."""
    return bool((numbers > np.floor(numbers)).any())


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _rectangle(
    items: list[Any], subject: str, field: str, is_blank: Callable[[Any], bool] | None
) -> NDArray[np.object_]:
    """Flatten level by level. A null in place of a list stands for a list of nulls."""
    shape = [len(items)]
    while (first := _first_sequence(items)) is not None:
        width = len(items[first])
        # The second test keeps a few nulls from standing for gigabytes.
        if len(shape) == _MOST_AXES or width * len(items) > 1_000 * _count_cells(items):
            message = f"{subject} is nested too deeply, or is nearly all null. Check its layout."
            raise InputError("invalid_shape", message, field)
        flat: list[Any] = []
        for index, item in enumerate(items):
            if _is_sequence(item) and len(item) == width:
                flat.extend(item)
            elif is_missing(item) or (is_blank is not None and is_blank(item)):
                flat.extend([None] * width)
            else:
                _refuse_ragged(subject, field, shape, (index, item), (first, width))
        items = flat
        shape.append(width)
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _first_sequence(items: list[Any]) -> int | None:
    if not any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, items))):
        return None
    return next((index for index, item in enumerate(items) if _is_sequence(item)), None)


def _count_cells(items: list[Any]) -> int:
    return sum(len(item) + 1 if _is_sequence(item) else 1 for item in items)


def _refuse_ragged(
    subject: str, field: str, shape: list[int], odd: tuple[int, Any], usual: tuple[int, int]
) -> NoReturn:
    def place(index: int) -> str:
        return "".join(f"[{axis}]" for axis in np.unravel_index(index, shape))

    found = f"{len(odd[1])} values" if _is_sequence(odd[1]) else f"the single value {show(odd[1])}"
    raise InputError(
        "ragged_scores" if field == "scores" else "invalid_shape",
        f"{subject} is ragged: {place(odd[0])} has {found}, but {place(usual[0])} has "
        f"{usual[1]} values. Give lists of equal length.",
        field,
    )
