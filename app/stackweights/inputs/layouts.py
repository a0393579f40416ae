"""Every accepted arrangement of scores, as one array per model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import check_text
from stackweights.inputs.arrays import has_fractions, named_columns, to_array, to_floats
from stackweights.inputs.class_columns import group_by_model, read_class_columns

LAYOUTS = ("sample_model_class", "sample_class_model", "model_sample_class", "sample_flat")
_AXES = {"sample_class_model": (0, 2, 1), "model_sample_class": (1, 0, 2)}


@dataclass(frozen=True, eq=False)
class Arranged:
    """`parts[j]` is model `j`'s [n] or [n, classes] values, or None if it was not given.

    `block` is all of them as [n, M, classes], when they came as one array of numbers.
    """

    parts: Sequence[NDArray[Any] | None]
    names: tuple[str, ...]
    block: NDArray[Any] | None = None
    warnings: tuple[Notice, ...] = ()


def arrange(scores: Any, layout: str | None, expected: Expected) -> Arranged:
    columns = named_columns(scores)
    if columns is not None:
        return _arrange_named(group_by_model(columns, expected), expected)
    if is_list_of_models(scores, layout, expected):
        return _arrange_named(
            dict(zip(model_names(len(scores), expected), scores, strict=True)), expected
        )
    array = _order_axes(to_array(scores, "«scores»"), layout, expected)
    _check_size(array, expected)
    names = model_names(array.shape[1], expected)
    if array.ndim == 3 and array.dtype.kind not in "biuf":
        array = to_floats(array, "«scores»")
    parts = [array[:, j] for j in range(len(names))]
    return Arranged(parts, names, array if array.ndim == 3 else None)


def is_list_of_models(scores: Any, layout: str | None, expected: Expected) -> bool:
    """Whether this is a list of arrays such as `predict_proba` returns, one for each model."""
    if layout not in (None, "model_sample_class") or not isinstance(scores, list | tuple):
        return False
    given = [part for part in scores if part is not None]
    if not given or not all(getattr(part, "shape", ()) for part in given):
        return False
    if expected.n_rows is None:
        are_models = len(scores) == len(expected.models or ())
    else:
        are_models = len(scores) != expected.n_rows or len(given[0]) == expected.n_rows
    if are_models and layout is None:
        _refuse_square_list(scores)
    return are_models


def _refuse_square_list(arrays: Sequence[Any]) -> None:
    if len(arrays) > 1 and all(part is not None and len(part) == len(arrays) for part in arrays):
        raise InputError(
            "ambiguous_layout",
            f"«scores» is a list of {len(arrays)} arrays of {len(arrays)} rows, so each could be a "
            "model or a sample. Set «layout» to model_sample_class or sample_model_class.",
            "layout",
        )


def _order_axes(array: NDArray[Any], layout: str | None, expected: Expected) -> NDArray[Any]:
    """[n, M] or [n, M, classes]."""
    n_classes = len(expected.classes)
    if array.ndim > 3:
        _refuse_shape(array, "Give [sample][model][class], or name another order in «layout».")
    if layout == "sample_flat":
        if array.ndim != 2 or array.shape[1] % n_classes:
            fix = f"With «layout» sample_flat, each row needs {n_classes} values for each model."
            _refuse_shape(array, f"{fix} If a class has no row, name them all in «classes».")
    elif array.ndim == 3:
        ordered = array.transpose(_AXES.get(layout or "", (0, 1, 2)))
        return ordered[:, :, 0] if ordered.shape[2] == 1 else ordered
    elif array.ndim == 1:
        return array[:, None]
    elif layout == "model_sample_class":
        return array.T
    elif not _holds_whole_profiles(array, expected):
        return array
    return array.reshape(len(array), array.shape[1] // n_classes, n_classes)


def _holds_whole_profiles(array: NDArray[Any], expected: Expected) -> bool:
    """Whether the rows of a two-axis array can only be class scores, model by model."""
    n_classes = len(expected.classes)
    if expected.models is not None:
        return bool(array.shape[1] == len(expected.models) * n_classes)
    is_one_model = array.shape[1] == n_classes > 2 and array.dtype.kind == "f"
    return is_one_model and has_fractions(array)


def _check_size(array: NDArray[Any], expected: Expected) -> None:
    if array.size == 0:
        _refuse_shape(array, "Give at least one row and one model.")
    if expected.n_rows not in (None, len(array)):
        swapped = " If models come first, set «layout» to model_sample_class."
        raise InputError(
            "length_mismatch",
            f"«scores» has {len(array)} rows, but «labels» has {expected.n_rows}. Give one label "
            f"for each row.{swapped * (array.shape[1] == expected.n_rows)}",
            "labels",
        )


def _refuse_shape(array: NDArray[Any], fix: str) -> NoReturn:
    raise InputError("invalid_shape", f"«scores» has shape {list(array.shape)}. {fix}", "scores")


def model_names(n_models: int, expected: Expected) -> tuple[str, ...]:
    if expected.models is None:
        return tuple(f"model_{j}" for j in range(n_models))
    if len(expected.models) != n_models:
        is_fit = expected.n_rows is not None
        source = "«models»" if is_fit else "the combiner"
        raise InputError(
            "length_mismatch",
            f"«scores» has {n_models} models, but {source} names "
            f"{len(expected.models)}. Give the scores by model name, or check «layout».",
            "models" if is_fit else "scores",
        )
    return expected.models


def _arrange_named(columns: dict[str, object], expected: Expected) -> Arranged:
    names = expected.models or tuple(check_text(name, "scores") for name in columns)
    _check_names(columns, names, expected)
    warnings: list[Notice] = []
    parts = [
        _read_part(name, columns[name], expected, warnings)
        if expected.reads(name) and columns.get(name) is not None
        else None
        for name in names
    ]
    lengths = {name: len(part) for name, part in zip(names, parts, strict=True) if part is not None}
    if not lengths:
        wanted = show_all(name for name in names if expected.reads(name))
        raise InputError("missing_model", f"«scores» has none of the models {wanted}.", "scores")
    first = next(iter(lengths))
    source, n_rows = (
        ("«labels»", expected.n_rows)
        if expected.n_rows
        else (f"model {show(first)}", lengths[first])
    )
    for name, length in lengths.items():
        if not length:
            message = f"Model {show(name)} has no rows in «scores». Give at least one."
            raise InputError("length_mismatch", message, "scores")
        if length != n_rows:
            message = (
                f"Model {show(name)} has {length} rows in «scores», and {source} has {n_rows}."
            )
            raise InputError("length_mismatch", f"{message} Give scores for every row.", "scores")
    return Arranged(parts, names, warnings=tuple(warnings))


def _check_names(columns: dict[str, object], names: Sequence[str], expected: Expected) -> None:
    if not names:
        raise InputError("invalid_shape", "«scores» is empty. Give at least one model.", "scores")
    unknown = [name for name in columns if name not in names]
    for name in names:
        is_needed = not expected.skips if expected.needed is None else name in expected.needed
        if columns.get(name) is None and is_needed:
            down = "" if expected.needed is None else ', or set «missing» to "skip" if it is down'
            hint = f" It also has {show_all(unknown)}: names must match." if unknown else ""
            message = f"«scores» has nothing for model {show(name)}. Add its scores{down}.{hint}"
            raise InputError("missing_model", message, "scores")
    if unknown and expected.needed is None:
        message = f"«scores» has model {show(unknown[0])}, which «models» does not name."
        raise InputError("unknown_model", f"{message} Add it there, or drop «models».", "models")


def _read_part(name: str, values: Any, expected: Expected, warnings: list[Notice]) -> NDArray[Any]:
    if type(values) is list and set(map(type, values)) == {float}:  # the usual form of JSON
        return np.array(values)
    subject = f"Model {show(name)}"
    by_class = named_columns(values)
    if by_class is not None:
        return read_class_columns(subject, by_class, expected, warnings)
    array = to_array(values, subject)
    if array.ndim > 2:
        message = f"{subject} has shape {list(array.shape)}. Give [sample][class] or [sample]."
        raise InputError("invalid_shape", message, "scores")
    return array[:, 0] if array.shape[1:] == (1,) else array
