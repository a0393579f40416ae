"""From a request's scores of several labels to a `Dataset`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Expected, Scores
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Label, Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import LABELLED, known_labels, skips
from stackweights.inputs.arrays import named_columns, stacked_outputs, to_floats
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.classification import arrange_as_fitted, without_unfilled
from stackweights.inputs.faults import find_wild_values
from stackweights.inputs.labels import match_classes, read_classes
from stackweights.inputs.layouts import LAYOUTS, Arranged, arrange
from stackweights.inputs.row_fields import dataset_of
from stackweights.inputs.score_types import SCORE_TYPES, recognise_column
from stackweights.inputs.scores import assemble, is_all_null, skipped_notices
from stackweights.problems.multilabel.labels import rarest_labels, read_label_table


def read_dataset(fields: Fields, limits: Limits) -> tuple[Dataset, list[Notice]]:
    if "positive_class" in fields:
        fields.refuse("positive_class", "With several labels, 1 is positive for each. Remove it.")
    if LABELLED in fields.values and not fields.values[LABELLED].any():
        message = "«labels» is missing. Several labels cannot be combined without it."
        raise InputError("missing_field", message, "labels")
    declared = read_classes(fields.values["classes"]) if "classes" in fields else None
    labels, classes = read_label_table(fields.values["labels"], declared)
    limits.check("classes", len(classes), "labels")
    models = read_model_names(fields) if "models" in fields else None
    expected = Expected(classes, 0, models, len(labels), skips=skips(fields))
    arranged = _arrange(fields, expected, fields.choice("layout", LAYOUTS, None))
    limits.check("models", len(arranged.names), "scores")
    limits.check("cells", len(labels) * len(arranged.names) * len(classes), "scores")
    types = read_score_types(fields, arranged.names, SCORE_TYPES)
    for name, part in zip(arranged.names, arranged.parts, strict=True):
        # A wild value would make margins of probabilities. `assemble` first makes a gap of it.
        if name not in types and part is not None and not find_wild_values(name, part, False):
            types[name] = _recognise(part)
    found = assemble(arranged, expected, types)
    target = Target("multilabel", classes)
    scores = _with_neutral_gaps(found.scores, target)
    shares = (j for j, kind in enumerate(scores.types) if kind in ("probability", "percent"))
    means = [(j, scores.values[:, j].mean(axis=1)) for j in shares]
    truth = known_labels(fields, labels.mean(axis=1))
    scores, unfilled = without_unfilled(scores, means, arranged.names, truth, target)
    data = dataset_of(fields, scores, labels, arranged.names, target, found.skipped_rows)
    if data.n_rows and (data.labels == data.labels[0]).all():
        message = "Every row of «labels» is the same. Give rows with and without each label."
        raise InputError("one_class", message, "labels")
    notices = [*found.warnings, *unfilled, *skipped_notices(found.skipped_rows)]
    return replace(data, own_strata=rarest_labels(data.labels)), notices


def read_label_scores(fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
    """The scores of a prediction."""
    expected = recipe.expects()
    types = dict(zip(recipe.models, recipe.score_types, strict=True))
    found = assemble(arrange_as_fitted(fields, recipe, limits, _arrange), expected, types)
    return _with_neutral_gaps(found.scores, recipe.target)


def _with_neutral_gaps(scores: Scores, target: Target) -> Scores:
    return scores if scores.present is None else scores.keeping(scores.present, target)


def _arrange(fields: Fields, expected: Expected, layout: str | None) -> Arranged:
    given, classes = fields.values["scores"], expected.classes
    if (columns := named_columns(given)) is not None:
        given = {
            name: _by_label(name, part, classes) if expected.reads(name) else part
            for name, part in _gather(columns, classes).items()
        }
    elif isinstance(given, list) and all(_is_multi_output(part, classes) for part in given):
        given = [_by_label("", part, classes) for part in given]
    arranged = arrange(given, layout, expected)
    parts = []
    for name, part in zip(arranged.names, arranged.parts, strict=True):
        if part is not None and is_all_null(part):
            part = np.full((len(part), len(classes)), np.nan)
        if part is not None and part.shape[1:] != (len(classes),):
            raise InputError(
                "class_count_mismatch",
                f"Model {show(name)} has scores of shape {list(part.shape)}, but there are "
                f"{len(classes)} labels ({show_all(classes)}). Give [sample][model][label], or "
                "check «layout».",
                "scores",
            )
        parts.append(part if part is None else to_floats(part, f"Model {show(name)}"))
    return replace(arranged, parts=parts)


def _gather(columns: dict[Any, Any], classes: tuple[Label, ...]) -> dict[str, object]:
    """Put flat columns such as `rf_cat`, `rf.cat` or `("rf", "cat")` under their model."""
    endings = sorted((f"{mark}{name}" for name in classes for mark in "_."), key=len, reverse=True)
    found: dict[str, object] = {}
    by_label: dict[str, dict[object, object]] = defaultdict(dict)
    for name, values in columns.items():
        if isinstance(name, tuple) and len(name) == 2:
            model, label = str(name[0]), name[1]
        elif _is_flat(values) and (end := next(filter(str(name).endswith, endings), None)):
            model, label = str(name).removesuffix(end), end[1:]
        else:
            found[str(name)] = values
            continue
        by_label[model][label] = values
        found[model] = by_label[model]
    return found


def _is_flat(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return not any(hasattr(cell, "__len__") for cell in values[:1] if not isinstance(cell, str))
    return len(getattr(values, "shape", ())) == 1


def _is_multi_output(part: Any, classes: tuple[Label, ...]) -> bool:
    """As scikit-learn's `predict_proba` has it."""
    is_list = isinstance(part, list) and len(part) == len(classes)
    return is_list and all(getattr(one, "shape", ())[1:] in ((1,), (2,)) for one in part)


def _by_label(model: str, part: Any, classes: tuple[Label, ...]) -> Any:
    """One model's scores, with every label's column there. Labels do not share a total of 1."""
    if _is_multi_output(part, classes):
        return stacked_outputs(part)
    if (columns := named_columns(part)) is None:
        return part
    found = match_classes(classes, list(columns))
    if absent := [name for name, k in zip(classes, found, strict=True) if k is None]:
        message = f"Model {show(model)} has no column for label {show_all(absent)}. Add it."
        raise InputError("missing_class_column", message, "scores")
    return columns


def _recognise(scores: NDArray[Any]) -> str:
    is_vote = not ((scores != 0) & (scores != 1) & ~np.isnan(scores)).any()
    return "vote" if is_vote else recognise_column(scores.ravel())
