"""What a method is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from typing_extensions import TypedDict

from stackweights.core.dataset import Dataset, Indices
from stackweights.core.errors import Notice
from stackweights.core.target import Prediction
from stackweights.formulas.decision import Decision, Offsets
from stackweights.formulas.filling import Filling
from stackweights.formulas.formula import Formula
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.recipe import Recipe
from stackweights.metrics.metric import Metric
from stackweights.solvers.status import SolverStatus

Shape = tuple[int, int, int]  # rows, models, scores of each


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


LambdaScore = TypedDict("LambdaScore", {"lambda": float, "score": float})


class OrderingOutcome(TypedDict):
    better: str
    worse: str
    reliability: float
    kept: bool


class MethodDetails(TypedDict, total=False):
    """The fields of the report that only some methods have."""

    lambda_search: list[LambdaScore]
    orderings: list[OrderingOutcome]


@dataclass(frozen=True, eq=False)
class Fitted:
    formula: Formula
    method: Mapping[str, object] = field(default_factory=dict)  # its name, and the chosen values
    decision: Decision = field(default_factory=Decision)
    solver: SolverStatus = field(default_factory=SolverStatus)
    warnings: tuple[Notice, ...] = ()
    details: MethodDetails = field(default_factory=lambda: MethodDetails())
    filling: Filling | None = None  # with which the method estimated the gaps that it met
    gaps: Gaps | None = None  # added around the method, by `Baselines.taking_gaps`

    def recipe(self, data: Dataset) -> Recipe:
        return Recipe(
            data.models, data.score_types, data.target, self.formula, self.decision, self.gaps
        )

    def predict(self, data: Dataset) -> Prediction:
        return self.recipe(data).predict(data.given)

    def widen(self, columns: Indices, n_models: int) -> "Fitted":
        """The same among `n_models` models, of which its own are at `columns`."""
        return replace(
            self,
            formula=self.formula.widen(columns, n_models),
            filling=self.filling and self.filling.widen(columns),
            gaps=self.gaps and self.gaps.widen(columns, n_models),
        )


def with_metrics_rule(fitted: Fitted, data: Dataset, metric: Metric) -> Fitted:
    """Apply a rule that is part of the metric's meaning, unless the method has fitted it."""
    decision = fitted.decision
    is_most_probable = isinstance(decision, Offsets) and not decision.offsets.any()
    is_plain = type(decision) is Decision or is_most_probable or not fitted.formula.used().any()
    if not (metric.decides_for_every_method and is_plain):
        return fitted
    return replace(fitted, decision=metric.fit_decision(fitted.predict(data).values, data))


class Method(Protocol):
    """A way to fit a combiner, with its options checked. It must be picklable.

    `fit` also runs on validation folds and on subsets of the models. Where the rows have gaps,
    those hold a score that favours no class; `methods.gaps.fill_gaps` estimates them.
    """

    def fit(self, data: Dataset, context: FitContext) -> Fitted: ...


@dataclass(frozen=True)
class MethodEntry:
    """A method in a problem's table. Its module is imported on first use, since some load SciPy."""

    module: str  # under `methods`, with `parse(name, options, shape, limits) -> Method`
    default_metric: str | None = None  # in place of the problem's
    is_fixed: bool = False  # whether it uses every model, so that no budget can apply
    is_guided: bool = False  # whether it takes orderings, given or from the prior
    drops_duplicates: bool = False
    needs_labels: bool = True
    tunes_decision: bool = False  # whether it fits the metric's decision rule
