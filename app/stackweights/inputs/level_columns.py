"""Quantile levels, and score columns that are named after theirs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.fields import Fields
from stackweights.inputs.arrays import named_columns, to_array, to_floats

# 0.1, q0.1, q10, p10 or 10%.
_LEVEL = (
    r"(?:[qp]?(?P<share>0?\.\d+)|[qp](?P<percent>\d\d?(?:\.\d+)?)|(?P<marked>\d\d?(?:\.\d+)?)%)"
)
_ALONE = re.compile(_LEVEL, re.IGNORECASE)
_AFTER_MODEL = re.compile(rf"(?P<model>.+?)[_.: -]{_LEVEL}", re.IGNORECASE)
_SAME_LEVEL = 1e-6

ByLevel = dict[float, Any]


def read_levels(fields: Fields) -> tuple[float, ...]:
    levels = fields.array("levels")
    fix = None
    if levels.ndim != 1 or not levels.size or levels.min() <= 0 or levels.max() >= 1:
        fix = "Give a list of numbers above 0 and below 1, such as 0.1, 0.5, 0.9."
    elif (np.diff(levels) <= 0).any():
        fix = "Give each level once, in rising order, as the scores have them."
    if fix:
        path, found = fields.path("levels"), show_all(levels.ravel().tolist()) or "no value"
        raise InputError("invalid_value", f"«{path}» has {found}. {fix}", path)
    # Seven digits undo single precision.
    return tuple(float(f"{x:.7g}") if x == np.float32(x) else x for x in levels.tolist())


def group_by_level(columns: dict[Any, Any]) -> dict[str, object]:
    """Each model's `ByLevel` where its columns are named, else its scores as they came."""
    found: dict[str, object] = {}
    by_level: dict[str, ByLevel] = defaultdict(dict)
    for name, values in columns.items():
        pair = _split(name)
        if pair and pair[0] not in columns and np.ndim(next(iter(values), 0)) == 0:
            found[pair[0]] = by_level[pair[0]]
            _add(by_level[pair[0]], pair[0], pair[1], values)
        elif (inner := named_columns(values)) is not None:
            found[str(name)] = by_level[str(name)]
            for header, column in inner.items():
                _add(by_level[str(name)], str(name), header, column)
        else:
            found[str(name)] = values
    return found


def levels_named(by_model: Mapping[str, object]) -> tuple[float, ...]:
    return tuple(sorted({x for own in by_model.values() if isinstance(own, dict) for x in own}))


def rising_levels(columns: Mapping[str, Floats]) -> tuple[str, list[str]] | None:
    """A model and its columns, if they are named for levels and rise with them."""
    found: dict[str, dict[float, str]] = defaultdict(dict)
    for name in columns:
        if named := _AFTER_MODEL.fullmatch(name):
            found[named["model"]][_level_of(named)] = name
    for model, by_level in found.items():
        names = [by_level[level] for level in sorted(by_level)]
        if do_rise([columns[name] for name in names]):
            return model, names
    return None


def do_rise(columns: Sequence[Floats]) -> bool:
    """As quantiles do. `ridge_0.1` and `ridge_0.5` may be two models."""
    steps = np.diff(columns, axis=0)
    return bool((steps > 0).sum() > 9 * (steps < 0).sum())


def stack_levels(model: str, columns: ByLevel, levels: Sequence[float]) -> Floats:
    """[n, K] with NaN at the levels that the model lacks. Its other levels are left out."""
    subject = f"Model {show(model)}"
    arrays = {x: to_floats(to_array(values, subject), subject) for x, values in columns.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        message = f"{subject} needs one list of equal length for each level."
        raise InputError("ragged_scores", message, "scores")
    matches = [next((x for x in arrays if abs(x - own) < _SAME_LEVEL), None) for own in levels]
    if not any(matches):
        message = f"{subject} has the levels {show_all(arrays)}, and none is in «levels»."
        raise InputError("unknown_level", message, "scores")
    return np.column_stack([arrays[x] if x else np.full(shape, np.nan) for x in matches])


def _split(name: Any) -> tuple[str, Any] | None:
    if isinstance(name, tuple) and len(name) == 2:
        return str(name[0]), name[1]
    found = _AFTER_MODEL.fullmatch(str(name))
    return (found["model"], str(name)[found.end("model") + 1 :]) if found else None


def _level_of(found: re.Match[str]) -> float:
    return float(found["share"] or float(found["percent"] or found["marked"]) / 100)


def _add(columns: ByLevel, model: str, header: Any, values: Any) -> None:
    found = _ALONE.fullmatch(str(header))
    level = found and _level_of(found)
    if not level or round(level, 9) in columns:
        fault = "repeats a level" if level else "is not a level such as 0.1, q10 or 10%"
        message = f"Model {show(model)} has a column {show(header)}, which {fault}."
        raise InputError("unknown_level", message, "scores")
    columns[round(level, 9)] = values
