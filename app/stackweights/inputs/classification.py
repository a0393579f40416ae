"""From a request's class scores and labels to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Expected, Label, Scores
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.checks import inspect_guessed_types, refuse_swapped_axes
from stackweights.inputs.labels import (
    Column,
    encode_labels,
    find_class,
    read_classes,
    read_labels,
    sorted_classes,
)
from stackweights.inputs.layouts import LAYOUTS, Arranged, arrange
from stackweights.inputs.row_fields import dataset_of
from stackweights.inputs.scores import SCORE_TYPES, assemble


@dataclass(frozen=True, eq=False)
class ClassReading:
    data: Dataset
    one_column: bool  # whether any model gave only the positive class's score
    warnings: tuple[Notice, ...]


def read_dataset(fields: Fields, limits: Limits) -> ClassReading:
    given = fields.values
    labels = read_labels(given["labels"])
    n_rows = len(labels.codes)
    _check_several_classes(labels.values, "«labels» has")
    limits.check("classes", len(labels.values), "labels", "Are these the class labels?")
    layout = fields.choice("layout", LAYOUTS, None)
    expected = _expect(fields, labels, _declared_classes(fields, labels))
    arranged = arrange(given["scores"], layout, expected)
    if "classes" not in fields:
        expected = _expect(fields, labels, _classes_of_columns(arranged, expected.classes))
    limits.check("classes", len(expected.classes), "classes")
    limits.check("models", len(arranged.names), "scores")
    limits.check("cells", n_rows * len(arranged.names) * len(expected.classes), "scores")
    codes, classes = encode_labels(labels, expected.classes)
    declared = read_score_types(fields, arranged.names, SCORE_TYPES)
    scores = assemble(arranged, expected, declared)
    if arranged.block is not None and layout is None:
        refuse_swapped_axes(scores.values)

    target = Target("classification", classes, expected.positive)
    found = Scores(scores.values, scores.types)
    data = dataset_of(fields, found, codes, arranged.names, target, scores.skipped_rows)
    warnings = arranged.warnings
    if scores.skipped_rows:
        message = f"The first {scores.skipped_rows} rows have no scores from any model: skipped."
        warnings += (Notice("rows_skipped", message),)
    guessed = [j for j, name in enumerate(data.models) if name not in declared]
    warnings += tuple(inspect_guessed_types(data, guessed))
    present = [name for name, share in zip(classes, data.class_shares, strict=True) if share > 0]
    _check_several_classes(present, "The rows with scores and a «sample_weight» above 0 have")
    return ClassReading(data, scores.one_column, warnings)


def read_class_scores(fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
    """The scores of a prediction."""
    layout, target = fields.choice("layout", LAYOUTS, None), recipe.target
    needed = frozenset(recipe.required_models)
    expected = Expected(target.classes, target.positive, recipe.models, needed=needed)
    arranged = arrange(fields.values["scores"], layout, expected)
    n_rows = next(len(part) for part in arranged.parts if part is not None)
    limits.check(
        "cells", n_rows * len(recipe.models) * target.width, "scores", "Predict in batches."
    )
    if arranged.block is not None and layout is None:
        refuse_swapped_axes(arranged.block)
    types = dict(zip(recipe.models, recipe.score_types, strict=True))
    return Scores(assemble(arranged, expected, types).values, recipe.score_types)


def read_positive(fields: Fields, classes: Sequence[Label]) -> int:
    if "positive_class" not in fields:
        return len(classes) - 1
    return find_class(fields.values["positive_class"], classes, fields.path("positive_class"))


def _expect(fields: Fields, labels: Column, classes: tuple[Label, ...]) -> Expected:
    models = read_model_names(fields) if "models" in fields else None
    return Expected(classes, read_positive(fields, classes), models, len(labels.codes))


def _declared_classes(fields: Fields, labels: Column) -> tuple[Label, ...]:
    return read_classes(fields.values["classes"]) if "classes" in fields else sorted_classes(labels)


def _classes_of_columns(arranged: Arranged, seen: tuple[Label, ...]) -> tuple[Label, ...]:
    """The classes, when score columns outnumber the distinct labels that were `seen`."""
    width = max((p.shape[1] for p in arranged.parts if p is not None and p.ndim == 2), default=0)
    if width <= len(seen):
        return seen
    # Without a 0 among them, the labels could as well count from 1.
    are_indices = type(seen[0]) in (int, float) and seen[0] == 0 and int(seen[-1]) < width
    if are_indices and not _may_be_swapped(arranged, len(seen)):
        return tuple(type(seen[0])(k) for k in range(width))
    raise InputError(
        "classes_needed",
        f"«scores» has {width} columns for each model, but «labels» has {len(seen)} classes "
        f"({show_all(seen)}). Name every column's class in «classes», or check «layout».",
        "classes",
    )


def _may_be_swapped(arranged: Arranged, n_labels: int) -> bool:
    """With as many models as labels, only rows that sum to 1 show that the axes are in order."""
    if arranged.block is None or len(arranged.names) != n_labels:
        return False
    return not np.allclose(arranged.block[-1].sum(axis=1), 1, atol=0.01)


def _check_several_classes(present: Sequence[Label], subject: str) -> None:
    if len(present) < 2:
        found = f"only one class, {show(present[0])}" if present else "no class"
        message = f"{subject} {found}. Give rows of at least two classes."
        raise InputError("one_class", message, "labels")
