"""From a request's class scores and labels to a `Dataset`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Expected, Floats, Indices, Label, Mask, Scores
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import LABELLED, known_labels, skips
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.checks import refuse_swapped_axes
from stackweights.inputs.faults import Fault, find_empty_rows, find_unfilled
from stackweights.inputs.guessed_types import inspect_flat_pairs, inspect_guessed_types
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
from stackweights.inputs.score_types import SCORE_TYPES
from stackweights.inputs.scores import assemble, skipped_notices


@dataclass(frozen=True, eq=False)
class ClassReading:
    data: Dataset
    one_column: bool  # whether any model gave only the positive class's score
    warnings: tuple[Notice, ...]


def read_dataset(fields: Fields, limits: Limits) -> ClassReading:
    given = fields.values
    labels = read_labels(given["labels"])
    n_rows = len(labels.codes)
    if LABELLED not in given or given[LABELLED].any():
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
    assembled = assemble(arranged, expected, declared)
    if arranged.block is not None and layout is None:
        refuse_swapped_axes(assembled.scores.values)

    target = Target("classification", classes, expected.positive)
    skipped = assembled.skipped_rows
    scores, empty = _without_empty_rows(assembled.scores, arranged.names, target, skipped)
    shares = (j for j in assembled.columns if scores.types[j] in ("probability", "percent"))
    columns = [(j, scores.values[:, j, target.positive]) for j in shares]
    truth = known_labels(fields, codes == target.positive)
    scores, unfilled = without_unfilled(scores, columns, arranged.names, truth, target)
    data = dataset_of(fields, scores, codes, arranged.names, target, skipped)
    warnings = (*arranged.warnings, *assembled.warnings, *empty, *unfilled)
    warnings += skipped_notices(skipped)
    guessed = [j for j, name in enumerate(data.models) if name not in declared]
    warnings += tuple(inspect_guessed_types(data, guessed, assembled.columns))
    if layout is None and "models" not in fields:
        warnings += tuple(inspect_flat_pairs(data, assembled.columns))
    present = [name for name, share in zip(classes, data.class_shares, strict=True) if share > 0]
    if data.n_rows:
        _check_several_classes(present, "The rows with scores and a «sample_weight» above 0 have")
    return ClassReading(data, bool(assembled.columns), warnings)


def read_class_scores(fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
    """The scores of a prediction."""
    types = dict(zip(recipe.models, recipe.score_types, strict=True))
    return assemble(arrange_as_fitted(fields, recipe, limits), recipe.expects(), types).scores


def arrange_classes(fields: Fields, expected: Expected, layout: str | None) -> Arranged:
    arranged = arrange(fields.values["scores"], layout, expected)
    if arranged.block is not None and layout is None:
        refuse_swapped_axes(arranged.block)
    return arranged


def arrange_as_fitted(
    fields: Fields,
    recipe: Recipe,
    limits: Limits,
    read: Callable[[Fields, Expected, str | None], Arranged] = arrange_classes,
) -> Arranged:
    """The scores of a prediction, in the fit's layout if the default does not fit their shape."""
    layout, expected = fields.choice("layout", LAYOUTS, None), recipe.expects()
    try:
        arranged = read(fields, expected, layout)
    except InputError:
        if layout is not None or recipe.layout is None:
            raise
        arranged = read(fields, expected, recipe.layout)
    n_rows = next(len(part) for part in arranged.parts if part is not None)
    cells = n_rows * len(recipe.models) * recipe.target.width
    limits.check("cells", cells, "scores", "Predict in batches.")
    return arranged


def empty_rows_of(
    scores: Scores, names: Sequence[str], among: Mask, first_row: int = 0
) -> list[tuple[int, Fault]]:
    suspects = among & np.array([kind != "margin" for kind in scores.types])
    return list(find_empty_rows(scores.values, names, suspects, first_row))


def _without_empty_rows(
    scores: Scores, names: Sequence[str], target: Target, first_row: int
) -> tuple[Scores, tuple[Notice, ...]]:
    faults = empty_rows_of(scores, names, np.ones(len(names), bool), first_row)
    return as_gaps(scores, [one for one in faults if len(one[1].rows) < len(scores)], target)


def without_unfilled(
    scores: Scores,
    columns: Iterable[tuple[int, Floats]],
    names: Sequence[str],
    labels: Floats,
    target: Target,
    origins: Indices | None = None,
) -> tuple[Scores, tuple[Notice, ...]]:
    """With gaps where a model's column was left at 0. `labels` may start with skipped rows."""
    first = len(labels) - len(scores)
    origins = np.arange(first, len(labels)) if origins is None else origins
    faults = []
    for j, column in columns:
        own = column if scores.present is None else np.where(scores.present[:, j], column, np.nan)
        are_amounts = not target.classes or names[j] in target.by_number
        if fault := find_unfilled(names[j], own, labels[first:], are_amounts, origins):
            faults.append((j, fault))
    return as_gaps(scores, faults, target)


def as_gaps(
    scores: Scores, faults: Sequence[tuple[int, Fault]], target: Target
) -> tuple[Scores, tuple[Notice, ...]]:
    if not faults:
        return scores, ()
    present = (
        np.ones(scores.values.shape[:2], bool) if scores.present is None else scores.present.copy()
    )
    for model, fault in faults:
        present[fault.rows, model] = False
    return scores.keeping(present, target), tuple(fault.notice for _, fault in faults)


def read_positive(fields: Fields, classes: Sequence[Label]) -> int:
    if "positive_class" not in fields:
        return len(classes) - 1
    return find_class(fields.values["positive_class"], classes, fields.path("positive_class"))


def _expect(fields: Fields, labels: Column, classes: tuple[Label, ...]) -> Expected:
    models = read_model_names(fields) if "models" in fields else None
    return Expected(
        classes, read_positive(fields, classes), models, len(labels.codes), skips=skips(fields)
    )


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
