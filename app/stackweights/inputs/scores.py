"""From one array per model to checked [n, M, N] scores with their types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats, Label, row_blocks
from stackweights.core.errors import InputError, show, show_all
from stackweights.inputs.arrays import has_fractions, to_floats
from stackweights.inputs.labels import factorise, match_classes
from stackweights.inputs.layouts import Arranged

SCORE_TYPES = ("probability", "percent", "margin", "vote")

_FULL_SCORE = {"probability": 1.0, "vote": 1.0, "percent": 100.0}
# Rounding, as to float16, may take a probability this far outside its range.
_ROUNDING = 2e-3
# One column of scores from 0 to 100 is taken for percentages once it reaches this.
_SMALLEST_TOP_PERCENTAGE = 20.0
_LARGEST_SCORE = 1e12
_GLANCE_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Assembled:
    values: Floats  # [n, M, N]
    types: tuple[str, ...]
    skipped_rows: int  # leading rows without scores, which `values` leaves out
    one_column: bool  # whether any model gave only the positive class's score


def assemble(arranged: Arranged, expected: Expected, declared: Mapping[str, str]) -> Assembled:
    """Recognise the types that are not `declared`. Models that are not needed become zeros."""
    names = arranged.names
    needed = [expected.needed is None or name in expected.needed for name in names]
    types: list[str | None] = [declared.get(name) for name in names]
    one_column = False
    if arranged.block is not None and all(needed):
        _check_width(names[0], arranged.block.shape[2], expected)
        values = np.ascontiguousarray(arranged.block, dtype=np.float64)
    else:
        n_rows = next(len(part) for part in arranged.parts if part is not None)
        values = np.zeros((n_rows, len(names), len(expected.classes)))
        for j, part in enumerate(arranged.parts):
            if part is not None and needed[j]:
                types[j] = _fill(values[:, j], names[j], part, types[j], expected)
                one_column |= part.ndim == 1 and types[j] != "vote"
    skipped = _count_empty_leading_rows(values) if expected.needed is None else 0
    values = values[skipped:]
    low, high = _ranges(values)
    _check_finite(values, names, np.maximum(-low, high), skipped)
    found = [kind or _recognise(values[:, j], low[j], high[j]) for j, kind in enumerate(types)]
    for j, kind in enumerate(found):
        if kind != "margin" and not _within(low[j], high[j], _FULL_SCORE[kind]):
            _refuse_range(values[:, j], names[j], kind, skipped, expected.positive)
    return Assembled(values, tuple(found), skipped, one_column)


def _fill(
    target: Floats, name: str, part: NDArray[Any], kind: str | None, expected: Expected
) -> str | None:
    """Write one model's [n, N] scores. Returns their type where their form settles it."""
    subject = f"Model {show(name)}"
    if part.ndim == 2:
        _check_width(name, part.shape[1], expected)
        target[:] = to_floats(part, subject)
        return kind
    if kind in (None, "vote") and _fill_votes(target, subject, part, kind, expected):
        return "vote"
    if len(expected.classes) != 2:
        raise InputError(
            "invalid_shape",
            f"{subject} has one score per row, but there are {len(expected.classes)} classes. Give "
            "a score for each class, or its predicted labels. If each row holds all the models' "
            "class scores, set «layout» to sample_flat.",
            "scores",
        )
    column = to_floats(part, subject)
    kind = kind or _recognise_column(column)
    if kind == "margin":
        target[:, expected.positive], target[:, 1 - expected.positive] = column / 2, -column / 2
    else:
        target[:, expected.positive] = column
        target[:, 1 - expected.positive] = _FULL_SCORE[kind] - column
    return kind


def _fill_votes(
    target: Floats, subject: str, part: NDArray[Any], kind: str | None, expected: Expected
) -> bool:
    """Write predicted labels as one-hot rows. False when the values are scores."""
    classes = expected.classes
    # With the classes 0 and 1, a share of votes reads the same as a label.
    shares_agree = match_classes([0, 1], classes) == [1 - expected.positive, expected.positive]
    may_be_scores = kind is None or (shares_agree and len(classes) == 2)
    if may_be_scores and part.dtype.kind == "f" and has_fractions(part[:_GLANCE_ROWS]):
        return False
    votes = factorise(part)
    positions = match_classes(votes.values, classes)
    strays = [
        index
        for index, value in enumerate(votes.values)
        if positions[index] is None and value not in (None, "NA")
    ]
    if not strays:
        rows = np.eye(len(classes) + 1, len(classes))
        rows[-1] = np.nan
        target[:] = rows[np.array([-1 if k is None else k for k in positions])[votes.codes]]
        return True
    has_text_only = all(value is None or isinstance(value, str) for value in votes.values)
    if may_be_scores and len(classes) == 2 and not has_text_only:
        return False
    raise InputError(
        "unknown_label",
        f"{subject} predicts {show(votes.values[strays[0]])} at row {votes.first_row(strays[0])}, "
        f"which is not a class. Give one of {show_all(classes)}, or a score for each class.",
        "scores",
    )


def _check_width(name: str, width: int, expected: Expected) -> None:
    classes: Sequence[Label] = expected.classes
    if width != len(classes):
        raise InputError(
            "class_count_mismatch",
            f"Model {show(name)} has {width} scores per row, but there are {len(classes)} classes "
            f"({show_all(classes)}). Give a score for each class, name them all in «classes», "
            "or check «layout».",
            "scores",
        )


def _count_empty_leading_rows(values: Floats) -> int:
    """Zero when every row is empty, so that the first of them is reported."""
    if not np.isnan(values[0]).all():
        return 0
    for rows in row_blocks(values):
        empty = np.isnan(values[rows]).all(axis=(1, 2))
        if not empty.all():
            return int(rows.start + empty.argmin())
    return 0


def _ranges(values: Floats) -> tuple[Floats, Floats]:
    """[M] lowest and highest scores; NaN if the model has one."""
    flat = values.reshape(len(values), -1)
    low, high = (extreme(axis=0).reshape(values.shape[1:]) for extreme in (flat.min, flat.max))
    return low.min(axis=1), high.max(axis=1)


def _check_finite(values: Floats, names: Sequence[str], sizes: Floats, first_row: int) -> None:
    for j in np.flatnonzero(~(sizes <= _LARGEST_SCORE)).tolist():
        row, k = np.argwhere(~(np.abs(values[:, j]) <= _LARGEST_SCORE))[0]
        value = values[row, j, k]
        place = f"at row {row + first_row}"
        if np.isfinite(value):
            message = f"Model {show(names[j])} has a score beyond ±{_LARGEST_SCORE:g} {place}."
            raise InputError("score_out_of_range", f"{message} Rescale or clip it.", "scores")
        what = "NaN or null" if np.isnan(value) else "infinity"
        message = f"Model {show(names[j])} has {what} {place}. Drop the row or the model."
        raise InputError("non_finite_score", message, "scores")


def _within(low: float, high: float, full: float) -> bool:
    return bool(low >= -_ROUNDING * full and high <= (1 + _ROUNDING) * full)


def _recognise(scores: Floats, low: float, high: float) -> str:
    """The type of one model's [n, N] scores."""
    if _within(low, high, 1.0):
        return (
            "vote" if _is_one_hot(scores[:_GLANCE_ROWS]) and _is_one_hot(scores) else "probability"
        )
    sums_to_100 = _within(low, high, 100.0) and np.allclose(scores.sum(axis=1), 100, rtol=0.05)
    return "percent" if sums_to_100 else "margin"


def _is_one_hot(scores: Floats) -> bool:
    return bool(((scores == 0) | (scores == 1)).all() and (scores.sum(axis=1) == 1).all())


def _recognise_column(column: Floats) -> str:
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    if _within(low, high, 1.0):
        return "probability"
    is_percent = _within(low, high, 100.0) and high >= _SMALLEST_TOP_PERCENTAGE
    return "percent" if is_percent else "margin"


def _refuse_range(scores: Floats, name: str, kind: str, first_row: int, positive: int) -> None:
    full = _FULL_SCORE[kind]
    distances = np.abs(scores - full / 2)
    row = int(distances.max(axis=1).argmax())
    # Of one column's two scores, only the positive class's was sent.
    value = scores[row, positive]
    if _within(value, value, full):
        value = scores[row, distances[row].argmax()]
    raise InputError(
        "score_out_of_range",
        f"Model {show(name)} is of type {kind}, from 0 to {full:g}, but row {row + first_row} has "
        f"the score {value:g}. Give scores of that type, or "
        "fit with «score_types» set to margin or percent for it.",
        "scores",
    )
