"""0.1.0 ignored arrays of unknown names. One named as a later field counts only if it is valid."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from stackweights.core.validation import Documented
from stackweights.fitting.options import FitOptions
from stackweights.inputs.absences import MISSING
from stackweights.problems.choosing import problem_names

_FIRST_FIELDS = frozenset(
    (
        *("scores", "labels", "id", "method", "metric", "models", "classes", "positive_class"),
        *("score_types", "layout", "sample_weight", "folds", "groups", "time", "max_models"),
        *("costs", "max_cost", "algorithms", "meta", "features", "orderings", "prior"),
        *("evaluate", "store", "seed"),
    )
)


def is_meant_as(name: str, array: NDArray[Any], arrays: Mapping[str, NDArray[Any]]) -> bool:
    if name in _FIRST_FIELDS:
        return True
    if name == "levels":
        widths = {other.shape[-1] for other in arrays.values() if other.ndim > 1}
        is_list = array.ndim == 1 and array.dtype.kind == "f" and len(array) in widths
        return is_list and bool(((array > 0) & (array < 1)).all())
    if name in ("problem", "missing"):
        return array.tolist() in (problem_names() if name == "problem" else MISSING)
    field = FitOptions.model_fields[name]
    documented = (mark.describe() for mark in field.metadata if isinstance(mark, Documented))
    kind: Any = next(documented, field.annotation)
    try:
        TypeAdapter(kind).validate_python(array.tolist(), strict=True)
    except ValidationError:
        return False
    return True
