"""A request of ordered classes, as one of a classification in which numbers are margins."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Expected, Scores
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.grades import scale_of
from stackweights.core.limits import Limits
from stackweights.core.target import NUMBER, Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs import classification, score_types
from stackweights.inputs.absences import skips
from stackweights.inputs.arrays import named_columns, to_floats
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.labels import read_column
from stackweights.inputs.layouts import LAYOUTS, Arranged, arrange, model_names
from stackweights.problems.ordinal.classes import as_text, has_fractions, ordered_classes, spelled
from stackweights.problems.ordinal.numbers import as_margins, is_number, off_scale

SCORE_TYPES = (*score_types.SCORE_TYPES, NUMBER)


def read_dataset(fields: Fields, limits: Limits) -> tuple[classification.ClassReading, Fields]:
    """Also gives the fields of that classification."""
    given, labels = dict(fields.values), read_column(fields.values["labels"], "labels")
    if len(labels.values) < 2 and "classes" not in fields:
        return classification.read_dataset(fields, limits), fields  # which refuses them
    classes = ordered_classes(fields, labels, limits)
    limits.check("classes", len(classes), "classes")
    models = read_model_names(fields) if "models" in fields else None
    positive = classification.read_positive(fields, classes)
    expected = Expected(spelled(classes), positive, models, len(labels.codes), skips=skips(fields))
    arranged = _arrange(fields, expected)
    limits.check("cells", len(labels.codes) * len(arranged.names) * len(classes), "scores")
    types = read_score_types(fields, arranged.names, SCORE_TYPES)
    by_number = tuple(
        name
        for name, part in zip(arranged.names, arranged.parts, strict=True)
        if part is not None
        and (types[name] == NUMBER if name in types else is_number(part, expected.classes))
    )
    if by_number:
        given |= _with_margins(arranged, by_number, expected)
        given["score_types"] = types | dict.fromkeys(by_number, "margin")
    if has_fractions(classes):
        given |= {"labels": as_text(labels), "positive_class": expected.classes[positive]}
    # Columns of class scores may show a class that has no row, if whole numbers are left implied.
    if by_number or has_fractions(classes) or classes != tuple(sorted(labels.values, key=str)):
        given["classes"] = expected.classes
    found = classification.read_dataset(Fields(given, ""), limits)
    classes = classes if has_fractions(classes) else found.data.target.classes
    target = Target("ordinal", classes, found.data.positive, by_number=by_number)
    data, unfilled = _without_unfilled(replace(found.data, target=target), arranged)
    warnings = (*found.warnings, *unfilled, *off_scale(data.given, data.models, target, by_number))
    warnings += arranged.warnings if by_number else ()
    return replace(found, data=data, warnings=warnings), Fields(given | {"classes": classes}, "")


def _without_unfilled(data: Dataset, arranged: Arranged) -> tuple[Dataset, tuple[Notice, ...]]:
    """Zeros show only in the numbers as they were sent."""
    columns = [
        (j, to_floats(part, "").reshape(len(part), -1)[data.origins, 0])
        for j, part in enumerate(arranged.parts)
        if part is not None and data.models[j] in data.target.by_number and data.n_rows
    ]
    labels = scale_of(data.target.classes)[data.labels]
    scores, notices = classification.without_unfilled(
        data.given, columns, data.models, labels, data.target, data.origins
    )
    return replace(data, scores=scores.values, present=scores.present), notices


def read_graded_scores(fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
    """The scores of a prediction."""
    recipe = replace(recipe, target=replace(recipe.target, classes=spelled(recipe.classes)))
    if by_number := recipe.target.by_number:
        arranged, expected = (
            classification.arrange_as_fitted(fields, recipe, limits),
            recipe.expects(),
        )
        fields = Fields({**fields.values, **_with_margins(arranged, by_number, expected)}, "")
    return classification.read_class_scores(fields, recipe, limits)


def _arrange(fields: Fields, expected: Expected) -> Arranged:
    """As many columns as classes look like one model's scores, unless they rise together."""
    given, layout = fields.values["scores"], fields.choice("layout", LAYOUTS, None)
    arranged = arrange(given, layout, expected)
    first = arranged.parts[0]
    if layout or expected.models or len(arranged.parts) > 1 or first is None or first.ndim == 1:
        return arranged
    columns = named_columns(given)
    is_flat = len(columns) > 1 if columns is not None else np.ndim(given[:1]) == 2
    ends = first[:, [0, -1]].astype(np.float64) if is_flat else np.empty((0, 2))
    ends = ends[np.isfinite(ends).all(axis=1)]
    if len(ends) < 2 or np.cov(ends.T)[0, 1] <= 0:
        return arranged
    names = tuple(map(str, columns or model_names(first.shape[1], expected)))
    return arrange(given, layout, replace(expected, models=names))


def _with_margins(
    arranged: Arranged, by_number: Collection[str], expected: Expected
) -> dict[str, object]:
    parts = {
        name: as_margins(name, part, expected.classes) if name in by_number else part
        for name, part in zip(arranged.names, arranged.parts, strict=True)
        if part is not None
    }
    return {"scores": parts, "models": arranged.names, "layout": None}
