"""The columns of a frame that are not models: as in a file, by their heading and their values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.errors import Notice, show
from stackweights.core.fields import Fields
from stackweights.core.headings import is_named, rank_as
from stackweights.inputs.arrays import has_fractions, named_columns, to_array
from stackweights.inputs.labels import factorise

_MOST_FOLDS = 100
_FEWEST_ROWS = 10
# A column that names the true class more often than this is a voter, whatever its heading.
_CHANCE_AGREEMENT = 0.65
_FIELD_OF = {"fold": "folds", "weight": "sample_weight"}
_MEANINGS = {
    "id": "the rows' ids",
    "label": "a copy of «labels»",
    "fold": "each row's fold",
    "weight": "each row's weight",
}


def without_role_columns(fields: Fields) -> tuple[Fields, list[Notice]]:
    """Naming the `models` turns this off."""
    columns = None if "models" in fields else named_columns(fields.values["scores"])
    if columns is None or len(columns) < 2:
        return fields, []
    values, notices = dict(fields.values), []
    for name in [name for name in columns if isinstance(name, str)]:
        role = _role_of(name, columns[name], values.get("labels"))
        if role is None or len(columns) == 1:
            continue
        column = columns.pop(name)
        if role in _FIELD_OF and _FIELD_OF[role] not in fields:
            values[_FIELD_OF[role]] = column
        message = f"Column {show(name)} of «scores» is taken for {_MEANINGS[role]}, not a model."
        notices.append(Notice("column_role_guessed", f"{message} «models» overrides that."))
    return (Fields(values | {"scores": columns}, ""), notices) if notices else (fields, [])


def _role_of(name: str, given: Any, labels: Any) -> str | None:
    named = [role for role in _MEANINGS if is_named(role, name)]
    named += ["id"] * is_named("index", name)
    if not named or given is None or named_columns(given) is not None:
        return None
    column = to_array(given, "«scores»")
    if column.ndim > 1 or len(column) < _FEWEST_ROWS:
        return None
    return next((role for role in named if _looks_like(role, name, column, labels)), None)


def _looks_like(role: str, name: str, column: NDArray[Any], labels: Any) -> bool:
    is_numeric = column.dtype.kind in "iuf"
    if role == "weight":
        return is_numeric and column.min() >= 0 and (rank_as(role, name) == 0 or column.max() > 1)
    truth = to_array(labels, "«labels»", "labels")
    agreement = np.mean(column.astype(object) == truth) if truth.shape == column.shape else 0.0
    if role == "label":
        return bool(agreement == 1)
    if is_numeric and has_fractions(column):
        return False
    distinct = len(factorise(column).values)
    if role == "id":
        return distinct == len(column) and agreement < _CHANCE_AGREEMENT
    return 1 < distinct <= _MOST_FOLDS and agreement < _CHANCE_AGREEMENT
