"""A table of 0 and 1, with a column for each label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Indices
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.target import Label
from stackweights.inputs.arrays import named_columns, to_array, to_floats
from stackweights.inputs.labels import match_classes, read_classes
from stackweights.metrics.choosing import name_in

_FORM = "Give [sample][label] of 0 and 1, with at least two labels."
_ALL_OR_NONE = 'Fill it in, or give null for the whole row and set «missing» to "skip".'


def has_several_labels(fields: Fields) -> bool:
    """Whether the labels are such a table. One with a single 1 in each row may be one-hot."""
    given = fields.values["labels"]
    if not _is_table(given):
        return False
    try:
        table = read_label_table(given, None)[0]
    except InputError as error:
        fix = "For classes or numbers, give one value for each row, and fit each target apart."
        raise InputError("invalid_value", f"{error.template} {fix}", "labels") from None
    if (table.sum(axis=1) == 1).all() and name_in(fields.values.get("metric")) != "f1_micro":
        raise InputError(
            "invalid_value",
            "«labels» has a single 1 in each row, as one-hot classes do. Give each row's class, or "
            "set «problem» to multilabel.",
            "labels",
        )
    return True


def read_label_table(
    given: Any, classes: tuple[Label, ...] | None
) -> tuple[NDArray[np.int8], tuple[Label, ...]]:
    """[n, L], and the labels' names: `classes`, else the columns' names, else their positions."""
    columns = named_columns(given)
    table = _as_numbers(given if columns is None else list(columns.values()))
    table = table if columns is None else table.T
    if table.ndim != 2 or table.shape[1] < 2 or not table.size:
        message = f"«labels» has shape {list(table.shape)}. {_FORM}"
        raise InputError("invalid_shape", message, "labels")
    for row, k in np.argwhere((table != 0) & (table != 1))[:1]:
        is_null = np.isnan(table[row, k])
        raise InputError(
            "missing_value" if is_null else "invalid_label",
            f"«labels» has {show(None if is_null else table[row, k])} at row {row}, column {k}. "
            + (_ALL_OR_NONE if is_null else _FORM),
            "labels",
        )
    names = None if columns is None else read_classes(list(columns), "labels")
    classes = classes or names or tuple(range(table.shape[1]))
    if len(classes) != table.shape[1]:
        message = f"«labels» has {table.shape[1]} columns, but «classes» names {len(classes)}."
        raise InputError("length_mismatch", f"{message} Give a column for each label.", "labels")
    return table[:, _positions(classes, names)].astype(np.int8, order="C"), classes


def rarest_labels(table: NDArray[np.int8]) -> Indices:
    """[n] strata: the rank by rarity of each row's rarest label, and `L` where it has none."""
    by_rarity = table[:, np.argsort(table.sum(axis=0), kind="stable")]
    return np.asarray(np.where(table.any(axis=1), by_rarity.argmax(axis=1), table.shape[1]))


def _is_table(given: Any) -> bool:
    if isinstance(given, list | tuple) and given:
        return isinstance(given[0], list | tuple | np.ndarray | Mapping) and _size(given[0]) > 1
    shape: tuple[int, ...] = getattr(given, "shape", ())
    return len(given) > 1 if isinstance(given, Mapping) else len(shape) == 2 and shape[1] > 1


def _size(row: Any) -> int:
    return row.size if isinstance(row, np.ndarray) else len(row)


def _as_numbers(given: Any) -> NDArray[Any]:
    if isinstance(given, list):
        given = [part.to_numpy() if hasattr(part, "to_numpy") else part for part in given]
    try:
        array = to_array(
            given.toarray() if hasattr(given, "toarray") else given, "«labels»", "labels"
        )
        return array if array.dtype.kind in "biu" else to_floats(array, "«labels»", "labels")
    except InputError as error:
        raise InputError(error.code, f"{error.template} {_FORM}", "labels") from None


def _positions(classes: tuple[Label, ...], names: tuple[Label, ...] | None) -> list[int]:
    """Named columns are matched by name, unless `classes` renames them all."""
    found = [k for k in match_classes(classes, names or ()) if k is not None]
    if found and len(found) < len(classes):
        message = f"«labels» has the columns {show_all(names or ())}, but «classes» names "
        raise InputError("unknown_label", f"{message}{show_all(classes)}. Match them.", "labels")
    return found or list(range(len(classes)))
