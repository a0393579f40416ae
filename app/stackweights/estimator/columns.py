"""Which columns of `StackingClassifier`'s matrix belong to which model.

With two classes every model has one column: scikit-learn drops the first of `predict_proba`, and
`decision_function` has only one. With N classes a model has N columns of probabilities or
margins, or one from `predict`: a label, or a regressor's number.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError

_SUM_TOLERANCE = 0.01
_SMALLEST_VARIANCE_SHARE = 1e-4

Kind = Literal["scores", "label", "number"]


@dataclass(frozen=True, eq=False)
class Source:
    """One model's columns. `line` is [2, N]: slopes and intercepts that make a number margins."""

    columns: slice
    kind: Kind
    line: Floats | None = None

    def read(self, X: Floats) -> NDArray[Any]:
        """[n, N] scores, or [n] scores or labels."""
        values = X[:, self.columns]
        if self.line is not None:
            return np.asarray(values * self.line[0] + self.line[1])
        return values[:, 0] if values.shape[1] == 1 else values


def find_sources(
    X: Floats, codes: Indices, classes: NDArray[Any], n_models: int | None
) -> list[Source]:
    """`codes` are the [n] positions of the labels in `classes`."""
    width, n_classes = X.shape[1], len(classes)
    kinds: list[Kind]
    if n_classes == 2:
        kinds = ["scores"] * width
    elif n_models is not None and width == n_models * n_classes:
        kinds = ["scores"] * n_models
    elif n_models == width:
        kinds = ["label" if _holds_labels(column, classes) else "number" for column in X.T]
    else:
        kinds = _recognise(X, classes)
    if n_models not in (None, len(kinds)):
        raise InputError(
            "length_mismatch",
            f"'models' names {n_models} models, but the {width} columns of X hold {len(kinds)} for "
            f"{n_classes} classes. Name each model once, and leave 'passthrough' off.",
            "models",
        )
    sources, start = [], 0
    for kind in kinds:
        stop = start + (n_classes if kind == "scores" and n_classes > 2 else 1)
        line = _discriminant(X[:, start], codes) if kind == "number" else None
        sources.append(Source(slice(start, stop), kind, line))
        start = stop
    return sources


def _recognise(X: Floats, classes: NDArray[Any]) -> list[Kind]:
    """Probabilities and labels show themselves. What lies between them is margins, if it fits."""
    n_classes = len(classes)
    found: list[Kind] = []
    start = 0
    while start < X.shape[1]:
        block = X[:, start : start + n_classes]
        if block.shape[1] == n_classes and _holds_probabilities(block):
            found.append("scores")
            start += n_classes
        else:
            found.append("label" if _holds_labels(X[:, start], classes) else "number")
            start += 1
    kinds: list[Kind] = []
    for kind, run in groupby(found):
        length = len(list(run))
        is_margins = kind == "number" and length % n_classes == 0
        kinds += ["scores"] * (length // n_classes) if is_margins else [kind] * length
    return kinds


def _holds_probabilities(block: Floats) -> bool:
    return bool((block >= 0).all() and np.allclose(block.sum(axis=1), 1, atol=_SUM_TOLERANCE))


def _holds_labels(column: Floats, classes: NDArray[Any]) -> bool:
    """A constant column is more likely the score of a class that the model never saw."""
    is_numeric = classes.dtype.kind in "iuf"
    return bool(is_numeric and np.ptp(column) > 0 and np.isin(column, classes).all())


def _discriminant(column: Floats, codes: Indices) -> Floats:
    """Linear discriminant analysis of one number: a class scores by the nearness of its mean."""
    centre = column.mean()
    means = np.bincount(codes, column - centre) / np.bincount(codes)
    within = np.mean((column - centre - means[codes]) ** 2)
    variance = max(within, _SMALLEST_VARIANCE_SHARE * column.var()) or 1.0
    return np.array([means, -means * (centre + means / 2)]) / variance
