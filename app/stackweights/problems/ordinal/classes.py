"""The classes in their order. Unlike those of a classification, they may be half grades."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stackweights.core.dataset import Indices
from stackweights.core.errors import InputError, show_all
from stackweights.core.fields import Fields
from stackweights.core.grades import values_of
from stackweights.core.limits import Limits
from stackweights.core.target import Label
from stackweights.inputs.labels import (
    Column,
    encode_labels,
    ordered_categories,
    read_classes,
    read_column,
    read_labels,
    sorted_classes,
)

# More distinct fractions than this are measurements, not grades.
_MOST_FRACTIONAL_GRADES = 101


def read_grades(values: Any, field: str = "classes") -> tuple[Label, ...]:
    column = read_column(values, field)
    if not has_fractions(column.values):
        return read_classes(values, field)
    return tuple(map(float, read_classes(as_text(column), field)))


def ordered_classes(fields: Fields, labels: Column, limits: Limits) -> tuple[Label, ...]:
    """`classes`, else the order of a pandas or polars type that has one, else that of numbers."""
    if "classes" in fields:
        return read_grades(fields.values["classes"])
    if categories := ordered_categories(fields.values["labels"]):
        return read_grades(categories)
    limits.check(
        "classes", len(labels.values), "labels", "For numbers, set «problem» to regression."
    )
    classes = sorted_classes(labels)
    if has_fractions(classes) and len(classes) > _MOST_FRACTIONAL_GRADES:
        message = f"«labels» has {len(classes):,} different numbers, too many to be grades."
        raise InputError("invalid_label", f"{message} Set «problem» to regression.", "labels")
    if (values := values_of(classes)) is not None:
        return tuple(classes[k] for k in np.argsort(values))
    raise InputError(
        "classes_needed",
        f"«labels» has text ({show_all(classes)}), whose order is unknown. Give «classes», from "
        "the lowest to the highest.",
        "classes",
    )


def encode_grades(labels: Any, classes: Sequence[Label]) -> Indices:
    if has_fractions(classes):
        labels = as_text(read_column(labels, "labels"))
    return encode_labels(read_labels(labels), spelled(classes))[0]


def has_fractions(classes: Sequence[Any]) -> bool:
    are_numbers = all(isinstance(name, int | float) for name in classes)
    return are_numbers and any(name % 1 for name in classes)


def spelled(classes: Sequence[Label]) -> tuple[Label, ...]:
    """Half grades as text, which is how the readers of classes take them."""
    return tuple(map(_spell, classes) if has_fractions(classes) else classes)


def as_text(column: Column) -> Any:
    return np.array([_spell(value) for value in column.values])[column.codes]


def _spell(grade: Any) -> str:
    is_number = isinstance(grade, int | float) or values_of([str(grade)]) is not None
    return repr(float(grade)) if is_number else str(grade)
