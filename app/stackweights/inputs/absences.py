"""`missing` and `abstain`: which scores and labels of a request stand for none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Label, Mask
from stackweights.core.errors import InputError, show
from stackweights.core.fields import Fields, as_list, check_text, single
from stackweights.inputs.arrays import named_columns, to_array
from stackweights.inputs.labels import factorise, match_classes

MISSING = ("error", "skip")
# Under this name, the fields of a fit carry the mask of the rows whose labels are real.
LABELLED = "labelled rows"


def skips(fields: Fields) -> bool:
    return fields.values.get("missing") == "skip"


def read_abstain(fields: Fields) -> Label | None:
    value = single(fields.values.get("abstain"))
    if isinstance(value, str):
        return check_text(value, fields.path("abstain"))
    if value is None or isinstance(value, bool):
        return value
    number = fields.number("abstain", 0.0)
    return int(number) if number.is_integer() else number


def with_blanks(fields: Fields, abstain: Label | None, skip_by_default: bool = False) -> Fields:
    """The fields with `missing` settled, and with null for every abstention among the scores."""
    missing = fields.choice("missing", MISSING, "skip" if skip_by_default else "error")
    values = {**fields.values, "missing": missing}
    if abstain is not None and missing == "skip":
        values["scores"] = _blank(values["scores"], abstain, cell_axes=2)
    return Fields(values, fields.where)


def settle_absences(fields: Fields) -> tuple[Fields, Label | None]:
    """For a fit. Unlabelled rows borrow a label, so that a problem reads only complete ones."""
    abstain = read_abstain(fields)
    if abstain is not None and fields.choice("missing", MISSING, "skip") == "error":
        fields.refuse("missing", "«abstain» makes gaps, which that refuses. Remove one of them.")
    fields = with_blanks(fields, abstain, skip_by_default=abstain is not None)
    if "labels" in fields and not skips(fields) and "classes" not in fields:
        return fields, abstain
    labels = fields.values["labels"] if "labels" in fields else [None] * _count_rows(fields)
    labelled = _labelled_rows(labels)
    if labelled.all() or (labelled.any() and not skips(fields)):
        return fields, abstain
    if labelled.any():
        rows = as_list(labels.to_numpy() if hasattr(labels, "to_numpy") else labels)
        spare = [rows[int(labelled.argmax())]]
    elif "classes" in fields:
        rows, spare = [None] * len(labelled), as_list(fields.values["classes"]) or [None]
    else:
        message = "«labels» is missing. Add it, or name the «classes» to combine votes without it."
        raise InputError("missing_field", message, "labels")
    borrowed = [row if labelled[i] else spare[i % len(spare)] for i, row in enumerate(rows)]
    return Fields({**fields.values, "labels": borrowed, LABELLED: labelled}, ""), abstain


def known_labels(fields: Fields, labels: NDArray[Any]) -> Floats:
    """[n] with NaN where a row only borrowed its label."""
    return np.where(fields.values.get(LABELLED, True), labels, np.nan)


def refuse_abstaining_class(abstain: Label | None, classes: Sequence[Label]) -> None:
    if abstain is not None and match_classes([abstain], classes) != [None]:
        raise InputError(
            "invalid_value",
            f"«abstain» is {show(abstain)}, which is also a class. Choose another value for it, "
            "and give null for a row that has no label.",
            "abstain",
        )


def _labelled_rows(labels: Any) -> Mask:
    cells = to_array(labels, "«labels»", "labels")
    if cells.dtype.kind == "f":
        absent = np.isnan(cells)
    else:
        column = factorise(cells.ravel())
        absent = np.array([value is None for value in column.values], bool)[column.codes]
    return np.asarray(~absent.reshape(cells.shape).all(axis=tuple(range(1, cells.ndim))))


def _count_rows(fields: Fields) -> int:
    scores = fields.values["scores"]
    while (columns := named_columns(scores)) is not None:
        scores = next((part for part in columns.values() if part is not None), [])
    is_by_model = isinstance(scores, list | tuple) and scores and hasattr(scores[0], "shape")
    if is_by_model or single(fields.values.get("layout")) == "model_sample_class":
        scores = next(iter(as_list(scores)), [])
    return len(scores) if hasattr(scores, "__len__") else 1


def _blank(scores: Any, abstain: Label, cell_axes: int) -> Any:
    """Beyond `cell_axes` are one model's scores for a row, which abstain only all together."""
    if scores is None:
        return None
    columns = scores if isinstance(scores, Mapping) else named_columns(scores)
    if columns is not None:
        return {name: _blank(part, abstain, 1) for name, part in columns.items()}
    if isinstance(scores, list | tuple) and any(getattr(part, "shape", ()) for part in scores):
        return [_blank(part, abstain, 1) for part in scores]
    cells = to_array(scores, "«scores»", is_blank=lambda item: _means(item, abstain))
    absent = _matches(cells, abstain)
    if cells.ndim > cell_axes:
        absent = np.broadcast_to(absent.all(axis=-1, keepdims=True), cells.shape)
    if not absent.any():
        return cells
    if cells.dtype.kind in "iuf":
        return np.where(absent, np.nan, cells)
    return np.where(absent, None, cells.astype(object))  # type: ignore[call-overload]


def _matches(cells: NDArray[Any], abstain: Label) -> Mask:
    if cells.dtype.kind in "iuf":
        return np.asarray(cells == _as_number(abstain))
    column = factorise(cells.ravel())
    absent = np.array([_means(value, abstain) for value in column.values], dtype=bool)
    return np.asarray(absent[column.codes].reshape(cells.shape))


def _means(value: object, abstain: Label) -> bool:
    """Files give -1 as text, and frames as -1.0."""
    return isinstance(value, str | int | float) and (
        value == abstain or _as_number(value) == _as_number(abstain)
    )


def _as_number(value: Label) -> float:
    try:
        return float(value)
    except (ValueError, OverflowError):
        return np.nan
