"""From a request's predicted numbers and numeric labels to a `Dataset`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Expected, Floats, Indices, Scores
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import known_labels, skips
from stackweights.inputs.arrays import named_columns, to_array, to_floats
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.classification import arrange_as_fitted, without_unfilled
from stackweights.inputs.layouts import LAYOUTS, Arranged, arrange
from stackweights.inputs.level_columns import (
    group_by_level,
    levels_named,
    read_levels,
    stack_levels,
)
from stackweights.inputs.row_fields import dataset_of
from stackweights.inputs.scores import count_empty_leading_rows, skipped_notices
from stackweights.inputs.value_columns import inspect_value_columns

VALUE_TYPES = ("value",)

# Squares and their sums stay far inside double precision.
_LARGEST = 1e50
_STRATA = 5


def read_value_dataset(
    problem: str, fields: Fields, limits: Limits
) -> tuple[Dataset, tuple[Notice, ...]]:
    for name in ("classes", "positive_class", *(["levels"] if problem == "regression" else [])):
        if name in fields:
            fields.refuse(name, f"The problem {problem} has none: remove it, or change «problem».")
    labels = read_amounts(fields.values["labels"])
    target = Target(problem, levels=_levels(fields) if problem == "quantile" else ())
    limits.check("classes", target.width, "levels", "Give fewer levels.")
    models = read_model_names(fields) if "models" in fields else None
    expected = Expected((), 0, models, len(labels), skips=skips(fields))
    arranged = _arrange(target, fields, expected, fields.choice("layout", LAYOUTS, None))
    names = arranged.names
    limits.check("models", len(names), "scores")
    limits.check("cells", len(labels) * len(names) * target.width, "scores")
    declared = read_score_types(fields, names, VALUE_TYPES)
    values = _assemble(arranged, target, expected)
    skipped = 0 if expected.skips else count_empty_leading_rows(values)
    scores = _checked(values[skipped:], names, expected, skipped)
    notices = tuple(_lacking_levels(values, scores, names))
    truth = known_labels(fields, labels)
    scores, unfilled = without_unfilled(scores, _with_zeros(scores), names, truth, target)
    notices += unfilled
    data = dataset_of(fields, scores, labels, names, target, skipped)
    if not data.n_rows or (data.present is not None and not data.present.any()):
        message = "No row has a label, a score and a «sample_weight» above 0. Give some that do."
        raise InputError("missing_value", message, "scores")
    data = replace(data, own_strata=strata_of(data.labels))
    notices += skipped_notices(skipped)
    if problem == "regression":
        notices += tuple(inspect_value_columns(data, declared, "problem" in fields))
    return data, notices


def read_values(fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
    """The scores of a prediction."""
    expected, target = recipe.expects(), recipe.target
    arranged = arrange_as_fitted(fields, recipe, limits, partial(_arrange, target))
    return _checked(_assemble(arranged, target, expected), recipe.models, expected, 0)


def read_amounts(values: Any) -> Floats:
    """[n] labels."""
    labels = to_floats(to_array(values, "«labels»", "labels"), "«labels»", "labels")
    if labels.size != len(labels) or not labels.size:
        message = f"«labels» has shape {list(labels.shape)}. Give one number for each row."
        raise InputError("invalid_shape", message, "labels")
    labels = labels.ravel()
    for row in np.flatnonzero(~(np.abs(labels) <= _LARGEST))[:1]:
        is_null = np.isnan(labels[row])
        raise InputError(
            "missing_value" if is_null else "invalid_label",
            f"«labels» has {show(None if is_null else labels[row])} at row {row}. "
            + (
                'Set «missing» to "skip" to leave out such rows.'
                if is_null
                else f"Give numbers within ±{_LARGEST:g}."
            ),
            "labels",
        )
    return labels


def _levels(fields: Fields) -> tuple[float, ...]:
    """Those given, else those that the columns are named after."""
    columns = None if "levels" in fields else named_columns(fields.values["scores"])
    return levels_named(group_by_level(columns or {})) or read_levels(fields)


def _arrange(target: Target, fields: Fields, expected: Expected, layout: str | None) -> Arranged:
    scores = fields.values["scores"]
    if (columns := named_columns(scores)) is None:
        # The levels take the classes' place on the last axis.
        arranged = arrange(scores, layout, replace(expected, classes=target.levels or (0,)))
        is_table = type(scores) is np.ndarray and scores.ndim == 2 and layout is None
        if is_table and arranged.block is None:  # It can be used without a copy.
            arranged = replace(arranged, block=scores[:, :, None])
    else:
        for name, own in (columns := group_by_level(columns) if target.levels else columns).items():
            if target.levels and isinstance(own, dict) and expected.reads(name):
                columns[name] = stack_levels(name, own, target.levels)
        arranged = arrange(columns, layout, expected)
    for name, part in zip(arranged.names, arranged.parts, strict=True):
        if part is not None and not (part.ndim == 1 and _is_blank(part)):
            _check_width(name, part.shape[1] if part.ndim == 2 else 1, target)
    return arranged


def _is_blank(column: NDArray[Any]) -> bool:
    return bool(column.dtype.kind == "f" and np.isnan(column[0]) and np.isnan(column).all())


def _assemble(arranged: Arranged, target: Target, expected: Expected) -> Floats:
    """[n, M, K] with NaN for null. Models that are not read become zeros."""
    names, block = arranged.names, arranged.block
    is_whole = block is not None and block.dtype.kind in "biuf" and block.shape[2] == target.width
    if is_whole and all(map(expected.reads, names)):
        return np.ascontiguousarray(block, dtype=np.float64)
    n_rows = next(len(part) for part in arranged.parts if part is not None)
    values = np.zeros((n_rows, len(names), target.width))
    for j, (name, part) in enumerate(zip(names, arranged.parts, strict=True)):
        if expected.reads(name):
            subject = f"Model {show(name)}"
            values[:, j] = np.nan if part is None else to_floats(part, subject).reshape(n_rows, -1)
    return values


def _check_width(name: str, width: int, target: Target) -> None:
    if width == target.width:
        return
    fix = "A regression takes one. If they are quantiles, give their «levels»."
    if target.levels:
        fix = (
            f"There are {target.width} «levels»: give [sample][model][level], with null for a "
            "level that a model lacks, or check «layout»."
        )
    message = f"Model {show(name)} has {width} scores per row. {fix}"
    raise InputError("invalid_shape", message, "scores")


def _checked(values: Floats, names: tuple[str, ...], expected: Expected, first_row: int) -> Scores:
    present = None
    if expected.skips and (gaps := np.asarray(np.isnan(values).any(axis=2))).any():
        values, present = np.where(gaps[:, :, None], 0.0, values), ~gaps
    if not (values.min() >= -_LARGEST and values.max() <= _LARGEST):
        row, j, k = np.argwhere(~(np.abs(values) <= _LARGEST))[0]
        value = values[row, j, k]
        found, fix = show(value), f"Give numbers within ±{_LARGEST:g}."
        if np.isnan(value):
            found, fix = "NaN or null", 'Set «missing» to "skip" if it gave no score there.'
        raise InputError(
            "score_out_of_range" if np.isfinite(value) else "non_finite_score",
            f"Model {show(names[j])} has {found} at row {row + first_row}. {fix}",
            "scores",
        )
    return Scores(values, VALUE_TYPES * len(names), present)


def _lacking_levels(given: Floats, scores: Scores, names: tuple[str, ...]) -> Iterator[Notice]:
    if scores.present is not None:
        lacking = ~scores.present & ~np.isnan(given).all(axis=2)
        if lacking.any():
            yield Notice(
                "partial_scores",
                f"Model {show_all(np.array(names)[lacking.any(axis=0)])} lacks some of the levels "
                f"in {lacking.sum():,} forecasts, which are taken as gaps. To use them, fill in "
                "those levels or leave them out of «levels».",
            )


def _with_zeros(scores: Scores) -> Iterator[tuple[int, Floats]]:
    """The middle level of the models that have a 0 there. It counts only if all levels do."""
    middle = scores.values[:, :, scores.values.shape[2] // 2]
    zeros = middle == 0
    for j in np.flatnonzero(zeros.any(axis=0)).tolist() if zeros.any() else ():
        yield j, np.where(zeros[:, j] & scores.values[:, j].any(axis=1), np.nan, middle[:, j])


def strata_of(labels: Floats) -> Indices:
    """Bands of about equal size, so that every split has its share of large and small labels."""
    glance = labels[:: 1 + len(labels) // 10_000]
    edges = np.quantile(glance, np.arange(1, _STRATA) / _STRATA)
    bands = np.searchsorted(edges, labels)
    return np.asarray(np.cumsum(np.bincount(bands) > 0)[bands] - 1)
