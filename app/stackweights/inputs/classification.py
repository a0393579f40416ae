"""From a request's scores, labels and per-row fields to `Dataset`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from stackweights.core.dataset import SCORE_TYPES, Dataset, Expected, Label
from stackweights.core.errors import InputError, Notice, show, show_all, suggest
from stackweights.core.fields import Fields, as_list
from stackweights.core.limits import Limits
from stackweights.inputs.arrays import check_distinct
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
from stackweights.inputs.row_fields import read_codes, read_time, read_weights
from stackweights.inputs.scores import assemble

_Value = TypeVar("_Value")
_FILE_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".npy", ".npz")
_ROW_FIELDS = ("scores", "sample_weight", "folds", "groups", "time", "features")


@dataclass(frozen=True, eq=False)
class Reading:
    data: Dataset
    classes: tuple[Label, ...]
    one_column: bool  # whether any model gave only the positive class's score
    warnings: tuple[Notice, ...]


def read_profiles(fields: Fields, limits: Limits) -> Reading:
    fields.require("scores", "labels")
    given = fields.values
    check_indexes_agree(given)
    _refuse_names_for_values(fields)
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
    declared = read_score_types(fields, arranged.names)
    scores = assemble(arranged, expected, declared)
    if arranged.block is not None and layout is None:
        refuse_swapped_axes(scores.values)

    rows = range(scores.skipped_rows, n_rows)
    data = Dataset(
        scores.values,
        codes[rows.start :],
        read_weights(given.get("sample_weight"), rows),
        arranged.names,
        scores.types,
        expected.positive,
        folds=read_codes(given.get("folds"), "folds", rows),
        groups=read_codes(given.get("groups"), "groups", rows),
        time=read_time(given.get("time"), rows),
    )
    warnings = arranged.warnings
    if scores.skipped_rows:
        message = f"The first {scores.skipped_rows} rows have no scores from any model: skipped."
        warnings += (Notice("rows_skipped", message),)
    guessed = [j for j, name in enumerate(data.models) if name not in declared]
    warnings += tuple(inspect_guessed_types(data, guessed))
    return Reading(_weighted_rows(data, classes), classes, scores.one_column, warnings)


def read_model_names(fields: Fields) -> tuple[str, ...]:
    names = fields.texts("models")
    if not names:
        fields.refuse("models", "Name at least one model.")
    check_distinct(names, fields.path("models"))
    return names


def read_positive(fields: Fields, classes: Sequence[Label]) -> int:
    if "positive_class" not in fields:
        return len(classes) - 1
    return find_class(fields.values["positive_class"], classes, fields.path("positive_class"))


def read_score_types(fields: Fields, models: Sequence[str]) -> dict[str, str]:
    if isinstance(fields.values.get("score_types"), str):
        return dict.fromkeys(models, fields.choice("score_types", SCORE_TYPES, "probability"))
    return read_by_model(
        fields, "score_types", models, lambda types, name: types.choice(name, SCORE_TYPES, "")
    )


def read_by_model(
    fields: Fields, field: str, models: Sequence[str], read: Callable[[Fields, str], _Value]
) -> dict[str, _Value]:
    """A field that maps model names to values, or lists a value for each model in order."""
    given, path = fields.values.get(field), fields.path(field)
    if given is not None and not hasattr(given, "keys"):
        listed = as_list(given)
        if len(listed) == 1 and isinstance(listed[0], Mapping):
            given = listed[0]
        elif len(listed) in (0, len(models)):
            given = dict(zip(models, listed, strict=False))
        else:
            fields.refuse(field, f"Give an object by model name, or {len(models)} values in order.")
    by_model = Fields({} if given is None else dict(given), path)
    for name in by_model.values:
        if name not in models:
            message = f"«{path}» names {show(name)}, which is not a model. {suggest(name, models)}"
            raise InputError("unknown_model", message, path)
    return {name: read(by_model, name) for name in models if name in by_model}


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


def _refuse_names_for_values(fields: Fields) -> None:
    """Other libraries take a path, a column's name or a number of folds in these places."""
    for field in ("labels", *_ROW_FIELDS):
        if isinstance(fields.values.get(field), str):
            fields.refuse(field, "Give a value for each row, not the name of a column.")
    if isinstance(fields.values.get("folds"), int):
        fields.refuse("folds", "Give each row's fold, or omit it for five stratified folds.")
    scores = fields.values["scores"]
    first = scores[0] if isinstance(scores, list | tuple) and scores else scores
    if isinstance(first, PathLike) or (isinstance(first, str) and first.endswith(_FILE_ENDINGS)):
        message = f"«scores» names the file {show(str(first))}. Load it, or use `stackweights fit`."
        raise InputError("invalid_value", message, "scores")


def _check_several_classes(present: Sequence[Label], subject: str) -> None:
    if len(present) < 2:
        found = f"only one class, {show(present[0])}" if present else "no class"
        message = f"{subject} {found}. Give rows of at least two classes."
        raise InputError("one_class", message, "labels")


def _weighted_rows(data: Dataset, classes: Sequence[Label]) -> Dataset:
    """Leave out rows of weight zero, and scale the other weights to sum to 1."""
    present = [name for name, share in zip(classes, data.class_shares, strict=True) if share > 0]
    _check_several_classes(present, "The rows with scores and a «sample_weight» above 0 have")
    if data.weights.all():
        return replace(data, weights=data.weights / data.weights.sum())
    return data.take(np.flatnonzero(data.weights))


def check_indexes_agree(given: Mapping[str, Any]) -> None:
    """Rows are paired by position, which pandas users do not expect of a reordered index."""
    values: list[tuple[str, str, Any]] = [
        (field, f"«{field}»", given.get(field)) for field in ("labels", *_ROW_FIELDS)
    ]
    if isinstance(given["scores"], Mapping):
        values += [("scores", f"model {show(m)}", part) for m, part in given["scores"].items()]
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
