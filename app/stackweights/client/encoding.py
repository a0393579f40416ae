"""Python values as request bodies. The service reads them as the library would have.

Only the container changes here: what the values mean is decided, and checked, by the service.
"""

import io
import json
import math
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Expected
from stackweights.core.errors import InputError, show
from stackweights.core.fields import as_list
from stackweights.fitting.result import FitResult
from stackweights.inputs.arrays import named_columns, stacked_outputs
from stackweights.inputs.labels import is_missing, start_if_period
from stackweights.inputs.layouts import is_list_of_models, model_names
from stackweights.metrics.users.declaration import Metric

NPZ = {"Content-Type": "application/x-npz"}
JSON = {"Content-Type": "application/json"}

_ROW_FIELDS = ("scores", "labels", "sample_weight", "folds", "groups", "time", "features")
_DEEPEST = 16
_MOST_SMALL_CELLS = 200
# Longer names would strain a zip entry, and the service refuses them with a better message.
_LONGEST_MEMBER = 1_000


def name_listed_models(scores: Any, layout: Any, expected: Expected) -> Any:
    """Name a list of `predict_proba` outputs: once sent, it would look like a list of rows."""
    if is_list_of_models(scores, layout, expected):
        return dict(zip(model_names(len(scores), expected), scores, strict=True))
    return scores


def is_small(scores: Any) -> bool:
    """Whether to send them as JSON, which the service answers without another process."""
    parts = scores.values() if isinstance(scores, Mapping) else [scores]
    shapes = (
        [len(one)] if isinstance(one, list | tuple) else getattr(one, "shape", ()) for one in parts
    )
    return sum(map(math.prod, shapes)) <= _MOST_SMALL_CELLS


def encode_json(fields: Mapping[str, Any]) -> bytes:
    given = {name: _ordinary(name, value) for name, value in fields.items() if value is not None}
    plain = {name: _plain(value, name) for name, value in given.items()}
    return json.dumps(plain, allow_nan=False, separators=(",", ":")).encode()


def encode_npz(fields: Mapping[str, Any]) -> bytes:
    """Regular per-row values as arrays of their own type; all else as JSON in `options`."""
    arrays: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for name, given in fields.items():
        value = _ordinary(name, given)
        if name in _ROW_FIELDS and (members := _members(name, value)):
            arrays |= members
        else:
            options[name] = value
    arrays["options"] = np.frombuffer(encode_json(options), dtype=np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def _ordinary(name: str, value: Any) -> Any:
    """In place of a container whose meaning is in its type, which does not travel."""
    if name == "features" and hasattr(value, "to_pydict"):  # Arrow
        return value.to_pydict()
    if name in ("features", "labels") and hasattr(value, "toarray"):
        return value.toarray()
    if name == "labels" and hasattr(value, "columns") and np.shape(value)[1:] == (1,):
        return value[next(iter(value.columns))]
    if name == "scores" and isinstance(value, Mapping):
        return {m: stacked_outputs(one) if _is_by_label(one) else one for m, one in value.items()}
    if name == "scores" and isinstance(value, list) and value and all(map(_is_by_label, value)):
        return np.stack(list(map(stacked_outputs, value)), axis=1)
    return value


def _is_by_label(part: Any) -> bool:
    shapes = {getattr(one, "shape", ()) for one in part} if starts_with_array(part) else {()}
    return {one[1:] for one in shapes} <= {(1,), (2,)} and len({one[:1] for one in shapes}) == 1


def _members(name: str, value: Any) -> dict[str, NDArray[Any]]:
    """The arrays that hold one field, or none if they would lose something."""
    if name == "labels" and len(named_columns(value) or ()) > 1:
        return {}  # The columns name the labels of a multilabel problem.
    is_table = name in ("scores", "features")
    columns = named_columns(value) if is_table else None
    if columns is None:
        array = _regular_array(value)
        return {} if array is None else {name: array}
    if name == "features":
        array = _regular_array(value) if _has_only_numbers(value) else None
        return {} if array is None else {name: array}
    members = {}
    for model, part in columns.items():
        has_plain_name = isinstance(model, str) and model.isprintable() and "\\" not in model
        array = _regular_array(part) if named_columns(part) is None else None
        if array is None or not (has_plain_name and 0 < len(model) <= _LONGEST_MEMBER):
            return {}
        members[f"{name}/{model}"] = array
    return members


def _has_only_numbers(frame: Any) -> bool:
    kinds = [getattr(dtype, "kind", None) for dtype in getattr(frame, "dtypes", [None])]
    return all(kind in ("i", "u", "f") for kind in kinds)


def _regular_array(value: Any) -> NDArray[Any] | None:
    """An array of numbers, booleans or texts, where that keeps every value's type."""
    if isinstance(value, list | tuple):
        try:
            cells = np.array(value, dtype=object)
        except ValueError:
            return None
        kinds = set(map(type, cells.flat))
        if kinds not in ({float}, {int}, {bool}, {float, int}) or cells.ndim > 3:
            return None
        value = np.array(value)
    elif hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if not hasattr(value, "__array__"):
        return None
    if np.ma.is_masked(value):
        return np.ma.filled(value.astype(float), np.nan) if value.dtype.kind == "f" else None
    array = np.asarray(value)
    return array if array.dtype.kind in "biufU" and array.ndim > 0 else None


def _plain(value: Any, field: str, depth: int = 0) -> Any:
    """JSON's types only. Numbers that JSON lacks are spelled as R spells them."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float | Decimal):
        return _plain_number(float(value), is_option=field not in _ROW_FIELDS)
    if is_missing(value):
        return None
    if isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value := start_if_period(value), date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"PT{value.total_seconds():f}S"
    return _plain_container(value, field, depth + 1)


def _plain_number(number: float, is_option: bool) -> float | str | None:
    if math.isnan(number):
        # A null option would silently mean its default.
        return "NaN" if is_option else None
    return number if math.isfinite(number) else "Inf" if number > 0 else "-Inf"


def _plain_container(value: Any, field: str, depth: int) -> Any:
    is_frame = hasattr(value, "columns")
    if depth > _DEEPEST or not (is_frame or isinstance(value, Collection)):
        message = f"'{field}' holds {show(value)}, which cannot be sent."
        raise InputError("invalid_value", f"{message} Use arrays, lists and dicts.", field)
    if isinstance(value, Mapping):
        return _plain_object(value, field, depth)
    if is_frame and (columns := named_columns(value)) is not None:
        return _plain_object(columns, field, depth)
    if hasattr(value, "keys") and field not in _ROW_FIELDS:  # such as costs, as a pandas series
        return _plain_object(dict(value), field, depth)
    if field == "features" and str(getattr(value, "dtype", "")) == "category":
        # Text that reads as a number would be taken for one.
        return [None if is_missing(code) else f"category {code}" for code in value]
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        value = value.astype("datetime64[us]")
    return [_plain(item, field, depth) for item in as_list(value)]


def _plain_object(values: Mapping[Any, Any], field: str, depth: int) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in values.items():
        if field == "scores" and isinstance(key, tuple) and len(key) == 2:  # (model, class)
            plain.setdefault(str(key[0]), {})[str(key[1])] = _plain(value, field, depth)
        else:
            plain[str(key)] = _plain(value, field, depth)
    return plain


def starts_with_array(scores: Any) -> bool:
    if not isinstance(scores, list | tuple):
        return False
    return hasattr(next((part for part in scores if part is not None), None), "shape")


def refuse_code(metric: object) -> None:
    if isinstance(metric, Metric) or callable(metric):
        raise InputError(
            "invalid_value",
            "«metric» is a function, and no code is sent to a service. Name a metric, or work in "
            "the library and upload the combiner.",
            "metric",
        )


def document_of(combiner: Any) -> Any:
    combiner = Combiner.load(combiner) if isinstance(combiner, PathLike) else combiner
    combiner = combiner.combiner if isinstance(combiner, FitResult) else combiner
    return combiner.to_dict() if isinstance(combiner, Combiner) else combiner
