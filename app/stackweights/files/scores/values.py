"""The numbers of each model and each row, in the order of the join."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats, Indices, Label
from stackweights.core.errors import InputError, show
from stackweights.files.labels import Labels, typed_labels
from stackweights.files.scores.joining import Part
from stackweights.files.scores.naming import Model
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.truth import class_positions
from stackweights.files.tables.table import Column
from stackweights.inputs.class_columns import read_class_columns

# Fewer rows may all be easy ones.
_FEWEST_TELLING_ROWS = 30


def model_scores(name: str, model: Model, expected: Expected, kind: str | None) -> Floats:
    """[n] of the positive class, or [n, N]. `kind` is the type of the scores, if known."""
    part, block, classes = model.part, model.block, expected.classes
    sheet = part.sheet
    column = block.columns.get(None)
    is_vote = (
        block.is_vote and column is not None and (kind in (None, "vote") or column.numbers is None)
    )
    for k, member in block.columns.items():
        label = classes[expected.positive] if k is None else classes[k]
        sheet.claim(
            member,
            "vote" if is_vote else "score",
            None if part.name else name,
            None if is_vote else label,
        )
    if is_vote and column is not None:
        votes = class_positions(sheet, column, typed_labels(column), classes)
        flags = (np.where(votes < 0, np.nan, votes == k) for k in range(len(classes)))
        return np.column_stack([part.average(flag) for flag in flags])
    if column is not None and block.predicted is not None:
        return part.average(_from_confidence(sheet, column, block.predicted, expected))
    scores = {
        k: part.average(sheet.table.numbers_of(c, "scores")) for k, c in block.columns.items()
    }
    if len(scores) == len(classes):
        return np.column_stack([scores[k] for k in range(len(classes))])
    if len(classes) == 2:
        ((k, values),) = scores.items()
        return values if k in (None, expected.positive) else _other_class(values, kind)
    if column is not None:
        problem = f"has one score in each row, in {show(column.name)}, for {len(classes)} classes."
        raise sheet.error("invalid_shape", f"{problem} Give a column for each class.", "scores")
    by_class = {classes[k]: values for k, values in scores.items() if k is not None}
    return read_class_columns(
        f"Model {show(name)} in {sheet.shown}", by_class, expected, sheet.warnings
    )


def _from_confidence(sheet: Sheet, column: Column, predicted: Column, expected: Expected) -> Floats:
    sheet.claim(predicted, "vote", sheet.roles[column].model)
    sheet.claim(column, "score", sheet.roles[column].model)
    votes = class_positions(sheet, predicted, typed_labels(predicted), expected.classes)
    confidence = sheet.table.numbers_of(column)
    return np.where(votes == expected.positive, confidence, 1 - confidence)


def _other_class(scores: Floats, kind: str | None) -> Floats:
    if kind is None:
        low, high = np.fmin.reduce(scores), np.fmax.reduce(scores)
        kind = "margin" if low < 0 or high > 100 else "percent" if high > 1.002 else "probability"
    return -scores if kind == "margin" else (100.0 if kind == "percent" else 1.0) - scores


def rows_without_scores(scores: Mapping[str, Floats], first: Part) -> NDArray[np.bool_] | None:
    """[n] the leading rows that no model scored, as time-series splits leave; None if none."""
    empty = np.ones(first.n_slots, dtype=bool)
    for values in scores.values():
        empty &= np.isnan(values).reshape(len(values), -1).all(axis=1)
        if not empty.any():
            return None
    in_file_order = empty[np.argsort(first.file_rows)]
    leads = any(flags[: flags.sum()].all() for flags in (empty, in_file_order))
    return empty if leads and not empty.all() else None


def warn_of_hard_labels(name: str, model: Model, scores: Floats) -> None:
    """For a model that gave probabilities in the fit."""
    glances = (scores[:_FEWEST_TELLING_ROWS], scores)
    if len(scores) >= _FEWEST_TELLING_ROWS and all(np.isin(g, (0, 1)).all() for g in glances):
        model.part.sheet.warn(
            "hard_labels",
            f"Model {show(name)} gave probabilities in the fit, but only 0 and 1 in "
            f"{model.part.shown}. If those are predicted labels, give its probabilities.",
        )


def check_finite(model: Model, scores: Floats, skipped: NDArray[np.bool_] | None) -> None:
    if np.isfinite(scores).all():
        return
    is_bad = np.asarray(~np.isfinite(scores).reshape(len(scores), -1).all(axis=1))
    if skipped is not None:
        is_bad &= ~skipped
    if is_bad.any():
        _refuse_cell(model, is_bad)


def _refuse_cell(model: Model, is_bad: NDArray[np.bool_]) -> NoReturn:
    part, table = model.part, model.part.sheet.table
    rows = np.arange(table.n_rows)[part.rows][is_bad if part.slots is None else is_bad[part.slots]]
    columns = list(model.block.columns.values())
    faults = [
        (row, c)
        for c in columns
        if c.numbers is not None
        for row in rows[~np.isfinite(c.numbers[rows])][:1]
    ]
    row, column = min(faults, key=lambda fault: fault[0], default=(rows[0], columns[0]))
    fix = "Scores must be finite numbers. Drop the row or the model."
    raise table.cell_error("non_finite_score", column, int(row), fix, "scores")


def joined_labels(
    parts: Sequence[Part], truth: Mapping[Sheet, Labels], classes: Sequence[Label]
) -> Indices:
    """[n] positions in `classes`, on which every file with labels must agree."""
    holders = sorted(
        (p for p in parts if p.sheet in truth), key=lambda p: not p.sheet.is_for_labels
    )
    codes = {s: class_positions(s, s.label_column, truth[s], classes) for s in truth}
    first = holders[0]
    labels = first.place(codes[first.sheet])
    for part in holders:
        differs = codes[part.sheet][part.rows] != (
            labels if part.slots is None else labels[part.slots]
        )
        if differs.any():
            row = int(np.arange(part.sheet.table.n_rows)[part.rows][differs.argmax()])
            raise InputError(
                "label_mismatch",
                f"{int(differs.sum()):,} labels in {part.shown} differ from {first.shown}, "
                f"first in data row {row + 1:,}. Check the ids and the order of the rows; if the "
                "column holds predictions, give the true labels with «labels».",
                "labels",
            )
    return labels


def row_fields(parts: Sequence[Part]) -> dict[str, NDArray[Any]]:
    """The request's `folds`, `groups`, `time` and `sample_weight`."""
    fields = {}
    for role, field in (("weight", "sample_weight"), ("group", "groups"), ("time", "time")):
        for part in parts:
            if field not in fields and (column := part.sheet.first_with(role)) is not None:
                table = part.sheet.table
                values = table.numbers_of(column, field) if role == "weight" else column.values()
                gaps = np.isnan(values) if column.numbers is not None else column.distinct[1] < 0
                if gaps.any():
                    raise table.cell_error(
                        "missing_value", column, int(gaps.argmax()), "Fill it in.", field
                    )
                fields[field] = part.place(column.distinct[1] if role == "group" else values)
    if (folds := _shared_folds(parts)) is not None:
        fields["folds"] = folds
    return fields


def _shared_folds(parts: Sequence[Part]) -> Indices | None:
    """The folds, if all files were split alike and only once."""
    if any(part.has_repeats for part in parts):
        return None
    found = [
        (part, part.place(column.distinct[1]) + 1)
        for part in parts
        for column in part.sheet.all_with("fold")[-1:]
        if len(column.distinct[0]) > 1
    ]
    for part, folds in found[1:]:
        first, shared = found[0]
        pairs = np.unique(shared * (folds.max() + 1) + folds)
        if not len(pairs) == len(np.unique(shared)) == len(np.unique(folds)):
            message = f"The folds of {part.shown} differ from those of {first.shown}"
            part.sheet.warn("folds_differ", f"{message}, so validation draws its own.")
            return None
    return found[0][1] if found else None
