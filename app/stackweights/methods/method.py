"""What a method is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.errors import Notice
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import Formula, apply_in_blocks
from stackweights.metrics.scoring import Metric
from stackweights.solvers.status import SolverStatus

Shape = tuple[int, int, int]  # rows, models, classes


@dataclass(frozen=True)
class Ordering:
    """Model `better` should weigh at least as much as model `worse`."""

    better: str
    worse: str
    reliability: float = 1.0


@dataclass(frozen=True)
class FitContext:
    """What holds for every fit of one request. It may name models that a subset leaves out."""

    metric: Metric
    seed: int = 0
    orderings: tuple[Ordering, ...] = ()
    # From -1 to 1: how a model's algorithm fared against the others on similar tasks.
    strengths: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fitted:
    formula: Formula
    method: dict[str, Any]  # its name and the values that were chosen
    decision: Decision = field(default_factory=Decision)
    solver: SolverStatus = field(default_factory=SolverStatus)
    warnings: tuple[Notice, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # further fields of the report

    def predict(self, data: Dataset) -> tuple[Floats, Indices]:
        """[n, N] probabilities and [n] class positions."""
        class_scores, probabilities = apply_in_blocks(self.formula, data.scores, data.score_types)
        return probabilities, self.decision.decide(class_scores, probabilities, data.positive)


class Method(Protocol):
    """A way to fit a combiner, with its options checked. It must be picklable.

    `fit` also runs on validation folds and on subsets of the models.
    """

    def fit(self, data: Dataset, context: FitContext) -> Fitted: ...
