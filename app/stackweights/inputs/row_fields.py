"""The fields with one value per row: sample weights, folds, groups and time.

`rows` ends at the number of labels, and starts after any leading rows that are skipped.
"""

import math
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show
from stackweights.inputs.arrays import to_array, to_floats
from stackweights.inputs.labels import check_length, read_column

# Relative to the largest weight. Below it a row cannot matter, and its square would underflow.
_NEGLIGIBLE_WEIGHT = 1e-100


def read_weights(values: Any, rows: range) -> Floats:
    """[n] weights, at most 1 and not all zero."""
    field = "sample_weight"
    if values is None:
        return np.ones(len(rows))
    weights = to_floats(to_array(values, f"«{field}»", field), f"«{field}»", field)
    if weights.size != len(weights):
        message = f"«{field}» has shape {list(weights.shape)}. Give one number for each row."
        raise InputError("invalid_shape", message, field)
    weights = weights.ravel()
    check_length(field, len(weights), rows.stop)
    weights = weights[rows.start :]
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        message = f"«{field}» has {show(weights[row])} at row {rows[row]}."
        raise InputError("invalid_weight", f"{message} Give finite weights of 0 or more.", field)
    if not weights.any():
        message = f"All {len(rows)} values of «{field}» are zero. Give some rows a weight above 0."
        raise InputError("invalid_weight", message, field)
    weights = weights / weights.max()
    return np.where(weights < _NEGLIGIBLE_WEIGHT, 0.0, weights)


def read_codes(values: Any, field: str, rows: range) -> Indices | None:
    """[n] codes for folds or groups, numbered by first appearance whatever their type."""
    if values is None:
        return None
    codes = read_column(values, field, rows).codes
    first_rows = np.unique(codes, return_index=True)[1]
    return np.argsort(np.argsort(first_rows))[codes]


def read_time(values: Any, rows: range) -> Indices | None:
    """[n] ranks. A time without a zone counts as UTC."""
    if values is None:
        return None
    column = read_column(values, "time", rows)
    moments = [_moment(value) for value in column.values]
    for position, moment in enumerate(moments):
        if moment is None or isinstance(moment, datetime) != isinstance(moments[0], datetime):
            raise InputError(
                "invalid_time",
                f"«time» has {show(column.values[position])} at row {column.first_row(position)}. "
                "Give numbers for all rows, or ISO 8601 such as 2024-03-31T12:00:00Z for all.",
                "time",
            )
    rank_of = {moment: rank for rank, moment in enumerate(sorted(set(moments)))}
    return np.array([rank_of[moment] for moment in moments], dtype=np.intp)[column.codes]


def _moment(value: Any) -> Any:
    """A number or an aware datetime; None when the value is neither."""
    if isinstance(value, str):
        value = _parse_moment(value.strip())
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    return None if isinstance(value, bool) else value


def _parse_moment(text: str) -> datetime | float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        pass
    for spelling in (text, f"{text}-01"):
        try:
            return datetime.fromisoformat(spelling)
        except ValueError:
            continue
    return None
