"""The parts of a conic program: the weights that can be non-zero, the losses and the penalties."""

from dataclasses import dataclass
from typing import Any, Protocol

import cvxpy as cp
import numpy as np
from scipy import sparse

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.linear.least_squares import Moments
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem
from stackweights.solvers.linear.tying import Custom, PerModel, Tying, Untied, flatten

# A hinge term stays in the program while its margin is below this.
_NEAR_MARGIN = 1.25


@dataclass(frozen=True, eq=False)
class Entries:
    """The `E` entries of the full `w` that can be non-zero, class by class."""

    tying: Tying
    classes: Indices  # [E]
    columns: Indices  # [E] positions in a flattened profile
    matrix: Any  # [E, variables] sparse; the entries are `matrix · variables + offset`
    offset: Floats  # [E]

    @classmethod
    def of(cls, tying: Tying) -> "Entries":
        n_models, n_classes = tying.n_models, tying.n_classes
        width = n_models * n_classes
        if isinstance(tying, Custom):
            kept = tying.positions
            return cls(tying, *np.divmod(kept, width), tying.matrix[kept], tying.given_offset[kept])
        if isinstance(tying, Untied):
            classes, columns = np.divmod(np.arange(n_classes * width), width)
        else:
            classes, models = np.divmod(np.arange(width), n_models)
            columns = models * n_classes + classes
        matrix = sparse.eye_array(tying.n_free, format="csr")[
            np.arange(len(classes)) % tying.n_free
        ]
        return cls(tying, classes, columns, matrix, np.zeros(len(classes)))

    @property
    def models(self) -> Indices:
        return self.columns // self.tying.n_classes

    def weights(self, values: Floats) -> Floats:
        """The entries' values as a combiner holds them."""
        if isinstance(self.tying, PerModel):
            return values[: self.tying.n_models]
        if not isinstance(self.tying, Custom | Untied):
            return self.tying.weights(values)
        n_models, n_classes = self.tying.n_models, self.tying.n_classes
        full = np.zeros((n_classes, n_models * n_classes))
        full[self.classes, self.columns] = values
        return full.reshape(n_classes, n_models, n_classes)

    def by_class(self) -> list[Indices]:
        """The profile columns that each class reads."""
        return [self.columns[self.classes == k] for k in range(self.tying.n_classes)]


class Loss(Protocol):
    def expression(self, variables: Any) -> Any:
        """The loss, or a lower bound on it that `tighten` improves."""

    def value(self, values: Floats) -> float:
        """The whole loss at these values of the entries."""

    def tighten(self, values: Floats) -> bool:
        """Add the terms that `expression` lacks at these values; false if there are none."""

    def focus(self, values: Floats) -> None:
        """Keep just the terms that matter near these values."""


class SquaredError:
    """`‖R w − t‖² + c` from the moments, so that the program does not grow with the rows."""

    def __init__(self, entries: Entries, moments: Moments) -> None:
        self.entries = entries
        factors, targets = [], []
        for k, columns in enumerate(entries.by_class()):
            if len(moments.gram) > 1:
                gram, linear = moments.gram[k], moments.by_label[k, 0]
            else:
                gram, linear = (
                    moments.gram[0][np.ix_(columns, columns)],
                    moments.by_label[0, k, columns],
                )
            # Scaling to a unit diagonal keeps small scores from passing for rounding error.
            scales = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
            values, vectors = np.linalg.eigh(gram / scales / scales[:, None])
            kept = values > 1e-12
            roots, vectors = np.sqrt(values[kept]), vectors[:, kept].T
            factors.append(sparse.coo_array(roots[:, None] * vectors * scales))
            targets.append(vectors @ (linear / scales) / roots)
        self.factor = sparse.block_diag(factors, format="csr") / np.sqrt(moments.mass)
        self.target = np.concatenate(targets) / np.sqrt(moments.mass)
        self.constant = 1 - float(self.target @ self.target)

    def expression(self, variables: Any) -> Any:
        fitted = (self.factor @ self.entries.matrix) @ variables + self.factor @ self.entries.offset
        return cp.sum_squares(fitted - self.target) + self.constant

    def value(self, values: Floats) -> float:
        return float(((self.factor @ values - self.target) ** 2).sum() + self.constant)

    def tighten(self, values: Floats) -> bool:
        return False

    def focus(self, values: Floats) -> None:
        return


class MarginLoss:
    """A loss on `r_y − r_k`. Most hinge terms are zero, so they enter only once they are near."""

    def __init__(self, name: str, entries: Entries, problem: Problem, rows: Indices) -> None:
        self.name, self.entries = name, entries
        self.weights = problem.weights_on(rows)[rows]
        n_classes, labels = problem.tying.n_classes, problem.labels[rows]
        profiles = flatten(problem.scores)
        class_scores = sparse.block_diag(
            [sparse.csr_array(profiles[np.ix_(rows, own)]) for own in entries.by_class()], "csr"
        )
        samples, rivals = np.nonzero(np.arange(n_classes) != labels[:, None])
        self.differences = (  # [n·(N − 1), E]
            class_scores[labels[samples] * len(rows) + samples]
            - class_scores[rivals * len(rows) + samples]
        )
        self.active: Mask = np.ones(len(samples), dtype=bool)
        if name != "logistic":
            totals = problem.scores.sum(axis=1)[rows[samples], rivals].reshape(len(rows), -1)
            self.active = (np.arange(n_classes - 1) == totals.argmax(axis=1)[:, None]).ravel()

    def expression(self, variables: Any) -> Any:
        differences = self.differences[np.flatnonzero(self.active)]
        margins = (
            differences @ self.entries.matrix
        ) @ variables + differences @ self.entries.offset
        n_rivals = self.entries.tying.n_classes - 1
        if self.name == "logistic":
            rivals = cp.reshape(-margins, (len(self.weights), n_rivals), order="C")
            with_own = cp.hstack([np.zeros((len(self.weights), 1)), rivals])
            return self.weights @ cp.log_sum_exp(with_own, axis=1)
        weights = np.repeat(self.weights, n_rivals)[self.active]
        slack = cp.pos(1 - margins)
        return weights @ (slack if self.name == "hinge" else cp.square(slack))

    def value(self, values: Floats) -> float:
        margins = (self.differences @ values).reshape(len(self.weights), -1)
        if self.name == "logistic":
            return float(self.weights @ np.logaddexp.reduce(-margins, axis=1, initial=0.0))
        slack = np.maximum(1 - margins, 0.0)
        return float((self.weights @ (slack if self.name == "hinge" else slack**2)).sum())

    def tighten(self, values: Floats) -> bool:
        margins = self.differences @ values
        if (margins[~self.active] >= 1).all():
            return False
        self.active |= margins < _NEAR_MARGIN
        return True

    def focus(self, values: Floats) -> None:
        near = self.differences @ values < _NEAR_MARGIN
        if self.name != "logistic" and near.any():
            self.active = near


def penalty_expression(objective: Objective, weights: Any, models: Indices) -> Any:
    """`R(w)`. For an array of weights, its `value` is the number."""
    if objective.penalty == "l2":
        return cp.sum_squares(weights)
    if objective.penalty == "l1":
        return cp.norm1(weights)
    if objective.penalty == "lp":
        return cp.sum(cp.power(cp.abs(weights), objective.p, approx=False))
    if objective.penalty == "elastic_net":
        share = objective.l1_ratio
        return share * cp.norm1(weights) + (1 - share) * cp.sum_squares(weights)
    return sum(cp.norm2(weights[np.flatnonzero(models == j)]) for j in np.unique(models))
