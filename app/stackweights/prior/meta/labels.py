"""A task's labels: classes, or the numbers of a regression."""

from collections import Counter
from typing import Any, NoReturn

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show
from stackweights.core.fields import as_list, single
from stackweights.prior.meta.names import Problem

_MOST_NUMERIC_CLASSES = 20
_QUARTILES = 4
_LARGEST = 1e300

_Label = str | int | float


def read_labels(labels: Any, problem: Problem | None) -> tuple[Indices, Floats | None]:
    """[rows] class codes and None or, of a regression, the targets' quartiles and the targets.

    Classes are numbered in order of appearance, so that their names do not matter.
    """
    values = _values(labels)
    counts = Counter(values)
    fractions = [one for one in counts if isinstance(one, float) and not one.is_integer()]
    is_measured = len(fractions) > _MOST_NUMERIC_CLASSES
    if problem == "regression" or (problem is None and (is_measured or _are_amounts(counts))):
        targets = _numbers(values)
        return equal_frequency_bins(targets, _QUARTILES), targets
    if is_measured:
        _refuse(
            f"«labels» has {len(counts):,} distinct values, such as {show(fractions[0])}. "
            "Give classes, not measurements, or set «problem» to regression."
        )
    codes = {label: code for code, label in enumerate(counts)}
    return np.array([codes[label] for label in values], dtype=np.intp), None


def equal_frequency_bins(values: Floats, n_bins: int) -> Indices:
    """[rows] codes from 0. Equal values share a bin, so some bins may be empty."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = np.cumsum(counts) - counts / 2
    return (n_bins * middles // len(values)).astype(np.intp)[positions]


def _values(labels: Any) -> list[_Label]:
    if hasattr(labels, "columns") and hasattr(labels, "to_numpy"):  # a frame of one column
        labels = labels.to_numpy()
    listed = labels.to_pylist() if hasattr(labels, "to_pylist") else as_list(labels)
    values = [single(value) if isinstance(value, list) else value for value in listed]
    for row, label in enumerate(values):
        if not isinstance(label, _Label) or label != label:
            _refuse(
                f"«labels» has {show(label)} at row {row}. Give every row a label: "
                "text, a number or a boolean."
            )
    return values


def _are_amounts(counts: Counter[_Label]) -> bool:
    """Prices and the like: many numbers, a third of which occur only once."""
    if len(counts) <= _MOST_NUMERIC_CLASSES or any(isinstance(label, str) for label in counts):
        return False
    return 3 * sum(count == 1 for count in counts.values()) >= len(counts)


def _numbers(values: list[_Label]) -> Floats:
    for row, value in enumerate(values):
        if isinstance(value, str) or abs(value) > _LARGEST:
            _refuse(f"«labels» has {show(value)} at row {row}. A regression needs finite numbers.")
    if len(set(values)) == 1:
        _refuse(f"«labels» is {show(values[0])} in every row. Give a target that varies.")
    return np.array(values, dtype=np.float64)


def _refuse(message: str) -> NoReturn:
    raise InputError("invalid_value", message, "labels")
