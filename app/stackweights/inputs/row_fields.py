"""The fields with one value per row: sample weights, folds, groups and time.

`rows` ends at the number of labels, and starts after any leading rows that are skipped.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Clock, Dataset, Floats, Indices, Scores
from stackweights.core.errors import InputError, show
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.inputs.absences import LABELLED
from stackweights.inputs.arrays import to_array, to_floats
from stackweights.inputs.labels import check_length, read_column

# Relative to the largest weight. Below it a row cannot matter, and its square would underflow.
_NEGLIGIBLE_WEIGHT = 1e-100
_FILE_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".npy", ".npz")
ROW_FIELDS = ("labels", "scores", "sample_weight", "folds", "groups", "time", "features")


def dataset_of(
    fields: Fields,
    scores: Scores,
    labels: NDArray[Any],
    models: tuple[str, ...],
    target: Target,
    skipped_rows: int = 0,
) -> Dataset:
    """Add the per-row fields, and set aside rows without weight or label."""
    rows, given = range(skipped_rows, len(labels)), fields.values
    weights = read_weights(given.get("sample_weight"), rows)
    time, clock = read_time(given.get("time"), rows)
    data = Dataset(
        scores.values,
        labels[skipped_rows:],
        weights,
        models,
        scores.types,
        target,
        folds=read_codes(given.get("folds"), "folds", rows),
        groups=read_codes(given.get("groups"), "groups", rows),
        time=time,
        present=scores.present,
        clock=clock,
        origins=np.arange(rows.start, rows.stop),
    )
    kept = weights > 0
    if LABELLED in given:
        labelled = given[LABELLED][skipped_rows:]
        data = replace(data, unlabelled=scores.take(np.flatnonzero(kept & ~labelled)))
        kept &= labelled
    return data.take(slice(None) if kept.all() else np.flatnonzero(kept))


def refuse_names_for_values(fields: Fields) -> None:
    """Other libraries take a path, a column's name or a number of folds in these places."""
    for field in ROW_FIELDS:
        if isinstance(fields.values.get(field), str):
            fields.refuse(field, "Give a value for each row, not the name of a column.")
    if isinstance(fields.values.get("folds"), int):
        fields.refuse("folds", "Give each row's fold, or omit it for five stratified folds.")
    scores = fields.values["scores"]
    first = scores[0] if isinstance(scores, list | tuple) and scores else scores
    if isinstance(first, PathLike) or (isinstance(first, str) and first.endswith(_FILE_ENDINGS)):
        message = f"«scores» names the file {show(str(first))}. Load it, or use `stackweights fit`."
        raise InputError("invalid_value", message, "scores")


def check_indexes_agree(given: Mapping[str, Any]) -> None:
    """Rows are paired by position, which pandas users do not expect of a reordered index."""
    values: list[tuple[str, str, Any]] = [
        (field, f"«{field}»", given.get(field)) for field in ROW_FIELDS
    ]
    if isinstance(given["scores"], Mapping):
        series = {m: part for m, part in given["scores"].items() if hasattr(part, "iloc")}
        values += [("scores", f"model {show(m)}", part) for m, part in series.items()]
    else:
        values.append(("scores", "«scores»", given["scores"]))
    indexed = [(field, shown, v.index) for field, shown, v in values if hasattr(v, "iloc")]
    for field, shown, index in indexed[1:]:
        _, first_shown, first = indexed[0]
        if len(index) == len(first) and not index.equals(first) and index.isin(first).all():
            raise InputError(
                "index_mismatch",
                f"The pandas indexes of {first_shown} and {shown} have the same rows in different "
                "orders. Reindex one by the other, or pass .to_numpy() if the positions match.",
                field,
            )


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


def read_time(values: Any, rows: range) -> tuple[Indices | None, Clock | None]:
    """[n] ranks, and what each stands for. A time without a zone counts as UTC."""
    if values is None:
        return None, None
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
    is_calendar = isinstance(moments[0], datetime)
    numbers = [moment.timestamp() if is_calendar else moment for moment in rank_of]
    ranks = np.array([rank_of[moment] for moment in moments], dtype=np.intp)[column.codes]
    return ranks, Clock(np.array([min(max(-1e300, x), 1e300) for x in numbers], float), is_calendar)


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
