"""From one array per model to checked [n, M, N] scores with their types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats, Label, Mask, Scores, row_blocks
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.probabilities import class_sum
from stackweights.core.target import Target
from stackweights.inputs.arrays import has_fractions, number_in, to_floats
from stackweights.inputs.faults import find_wild_values
from stackweights.inputs.labels import factorise, is_missing, match_classes
from stackweights.inputs.layouts import Arranged
from stackweights.inputs.score_types import FULL_SCORE, recognise_column, settle_types

_GLANCE_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Assembled:
    scores: Scores
    skipped_rows: int  # leading rows without scores, which `scores` leaves out
    columns: tuple[int, ...]  # the models that gave only the positive class's score
    warnings: tuple[Notice, ...]


def assemble(arranged: Arranged, expected: Expected, declared: Mapping[str, str]) -> Assembled:
    """Recognise the types that are not `declared`. Models that are not read become zeros."""
    names, is_fit = arranged.names, expected.needed is None
    types: list[str | None] = [declared.get(name) for name in names]
    parts, warnings = _without_wild_values(arranged, types) if is_fit else (arranged.parts, [])
    columns = []
    if arranged.block is not None and not warnings and all(map(expected.reads, names)):
        _check_width(names[0], arranged.block.shape[2], expected)
        values = np.ascontiguousarray(arranged.block, dtype=np.float64)
    else:
        n_rows = next(len(part) for part in parts if part is not None)
        values = np.zeros((n_rows, len(names), len(expected.classes)))
        for j in (j for j, name in enumerate(names) if expected.reads(name)):
            if (part := parts[j]) is None or is_all_null(part):
                values[:, j] = np.nan
                continue
            types[j] = _fill(values[:, j], names[j], part, types[j], expected)
            columns += [j] * (part.ndim == 1 and types[j] != "vote")
    skipped = count_empty_leading_rows(values) if is_fit and not expected.skips else 0
    values = values[skipped:]
    present = _find_gaps(values, arranged, expected, skipped, has_wild=bool(warnings))
    found = settle_types(values, names, types, present, expected, skipped)
    scores = Scores(values, found)
    if present is not None:
        warnings += _partial_rows(values, names, present, skipped)
        scores = scores.keeping(present, Target(classes=expected.classes))
    return Assembled(scores, skipped, tuple(columns), tuple(warnings))


def is_all_null(part: NDArray[Any]) -> bool:
    """Nulls alone do not show how many scores a row would have had."""
    return part.ndim == 1 and all(map(is_missing, part))


def _without_wild_values(
    arranged: Arranged, types: Sequence[str | None]
) -> tuple[list[NDArray[Any] | None], list[Notice]]:
    """With NaN in their rows."""
    parts, warnings = list(arranged.parts), []
    block = arranged.block
    if block is not None and block.dtype.kind == "f" and block.min() > -1 and block.max() < 2:
        return parts, []
    for j, part in enumerate(parts):
        if part is None or part.dtype.kind != "f" or types[j] not in (None, "margin"):
            continue
        if fault := find_wild_values(arranged.names[j], part, types[j] is not None):
            parts[j] = blanked = part.astype(np.float64)
            blanked[fault.rows] = np.nan
            warnings.append(fault.notice)
    return parts, warnings


def _find_gaps(
    values: Floats, arranged: Arranged, expected: Expected, first_row: int, *, has_wild: bool
) -> Mask | None:
    """[n, M] where a model gave a score; None if all did, or if a gap is an error."""
    if not (expected.skips or has_wild):
        return None
    present: Mask = ~np.isnan(class_sum(np.clip(values, -1, 1))[:, :, 0])
    if not expected.skips:
        # Only the wild values are gaps. A NaN that was sent stays, to be refused.
        for j, part in enumerate(arranged.parts):
            if part is not None and part.dtype.kind == "f":
                present[:, j] |= np.isnan(part[first_row:].reshape(len(values), -1)).any(axis=1)
    return None if present.all() else present


def _partial_rows(
    values: Floats, names: Sequence[str], present: Mask, first_row: int
) -> list[Notice]:
    rows, models = np.nonzero(~present)
    partial = np.flatnonzero(~np.isnan(values[rows, models]).all(axis=1))
    if not len(partial):
        return []
    message = (
        f"Model {show(names[models[partial[0]]])} scores only some classes at row "
        f"{rows[partial[0]] + first_row}. All {len(partial):,} such scores are taken as gaps; to "
        "use them, give the other classes 0."
    )
    return [Notice("partial_scores", message)]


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
    kind = kind or recognise_column(column)
    if kind == "margin":
        target[:, expected.positive], target[:, 1 - expected.positive] = column / 2, -column / 2
    else:
        target[:, expected.positive] = column
        target[:, 1 - expected.positive] = FULL_SCORE[kind] - column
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
    words = (value for value in votes.values if value not in (None, "NA"))
    has_numbers = any(not isinstance(value, str) or number_in(value) is not None for value in words)
    if may_be_scores and len(classes) == 2 and has_numbers:
        return False
    raise InputError(
        "unknown_label",
        f"{subject} predicts {show(votes.values[strays[0]])} at row {votes.first_row(strays[0])}, "
        f"which is not a class. Give one of {show_all(classes)}, or a score for each class. If "
        "it stands for no vote, name it in «abstain».",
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


def count_empty_leading_rows(values: Floats) -> int:
    """Zero when every row is empty, so that the first of them is reported."""
    if not np.isnan(values[0]).all():
        return 0
    for rows in row_blocks(values):
        empty = np.isnan(values[rows]).all(axis=(1, 2))
        if not empty.all():
            return int(rows.start + empty.argmin())
    return 0


def skipped_notices(n_rows: int) -> tuple[Notice, ...]:
    message = f"The first {n_rows:,} rows have no scores from any model: skipped."
    return (Notice("rows_skipped", message),) if n_rows else ()
