"""What differs between kinds of prediction. The rest of a fit, and every entrance, is shared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from stackweights.core.dataset import Dataset, Floats, Scores
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.registry import Registry
from stackweights.core.target import Label, Prediction, Target, Truth
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.recipe import Recipe
from stackweights.methods.forward import Selection
from stackweights.methods.method import Fitted, MethodEntry
from stackweights.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class Reading:
    data: Dataset
    # Called once the metric is known. It may still refuse the request.
    inspect: Callable[[Metric], Iterable[Notice]]


@dataclass(frozen=True)
class Recognition:
    """Whether a request that names no problem is of this one, and what to tell its sender."""

    is_match: bool = False
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, eq=False)
class Events:
    """Predicted and observed values, which agree on average if the combiner is calibrated."""

    name: str
    predicted: Floats
    observed: Floats
    weights: Floats  # summing to 1


class Answer(TypedDict, total=False):
    """What `/predict` answers. It has `labels` or `predictions`."""

    labels: NDArray[Any]
    probabilities: Floats
    classes: Sequence[Label]
    predictions: Floats
    levels: Sequence[float]
    sets: list[list[Label]]  # with `coverage`, as are `lower` and `upper`
    lower: Floats
    upper: Floats
    warnings: list[Notice]
    fallback_rows: list[int]  # with `missing: "skip"`: those that no model scored
    rows_with_gaps: int  # the same: how many lack a required model


class Baselines(ABC):
    """The simple predictors that a combiner has to beat, prepared on `data`."""

    def __init__(self, data: Dataset) -> None:
        self.data = data

    @abstractmethod
    def mean_of(self, models: Sequence[int]) -> Fitted:
        """The plain mean of these models, as a formula over all of them."""

    @abstractmethod
    def base_rate(self) -> Fitted:
        """The best prediction that looks at no score."""

    def alone(self, model: int, rows: Dataset) -> Prediction:
        return self.taking_gaps(self.mean_of([model])).predict(rows)

    @cached_property
    def base_values(self) -> Floats:
        """[K] what the base rate predicts."""
        blank = Scores(np.zeros((1, *self.data.scores.shape[1:])), self.data.score_types)
        return np.asarray(self.base_rate().formula.apply(blank)[1][0])

    def taking_gaps(self, fitted: Fitted) -> Fitted:
        """With the base rate for rows that no model scored, and the method's own filling."""
        used = np.flatnonzero(fitted.formula.used())
        filling = fitted.filling and fitted.filling.among(used)
        return replace(fitted, gaps=Gaps(self.base_values, filling))

    def for_outages(self, fitted: Fitted, importance: Floats, spares: Sequence[int]) -> Gaps:
        """The final combiner's `Gaps`, for the day that a model is down. `spares` may stand in."""
        return Gaps(self.base_values) if fitted.gaps is None else fitted.gaps

    def own_scores(self, metric: Metric) -> Floats:
        """[M] each model's score, in the metric's natural sign."""
        data = self.data
        return np.array([metric.score(data, *self.alone(j, data)) for j in range(data.n_models)])

    def scores_outside_gaps(self, metric: Metric) -> Floats:
        """[M] as `own_scores`, but each on the rows that it scored. NaN if there are none."""
        scores = np.full(self.data.n_models, np.nan)
        for j in range(self.data.n_models):
            if (own := self.outside_gaps(j)) is not None:
                scores[j] = metric.score(own[0], *own[1])
        return scores

    def outside_gaps(self, model: int) -> tuple[Dataset, Prediction] | None:
        """The rows that a model scored, if any, and its predictions for them."""
        data, prediction = self.data, self.alone(model, self.data)
        if data.present is None:
            return data, prediction
        rows = np.flatnonzero(data.present[:, model])
        return (data.select([model]).take(rows), prediction.take(rows)) if len(rows) else None

    def warnings(self, fitted: Fitted) -> Iterable[Notice]:
        """What the preparation found that this combiner does not allow for."""
        return ()


class Problem(ABC):
    name: str
    default_metric: str
    headline_metrics: tuple[str, ...]  # those that a short summary shows
    methods: Mapping[str, MethodEntry]
    score_types: tuple[str, ...]  # the first is the default
    own_fields: tuple[str, ...] = ()  # options that no other problem takes
    selection_name: str  # of the stand-in that `selection` fits
    base_rate_title: str  # as a sentence calls it

    @property
    def metric_problems(self) -> tuple[str, ...]:
        """The problems whose metrics apply."""
        return (self.name,)

    def recognise(self, fields: Fields) -> Recognition:
        """Asked when the request names no problem. It may raise, where that is ambiguous."""
        return Recognition()

    @abstractmethod
    def read(self, fields: Fields, limits: Limits) -> Reading:
        """A fit's scores, labels and per-row fields. With `absences.skips`, NaN is a gap."""

    @abstractmethod
    def read_target(self, document: Fields) -> Target:
        """From a combiner's document."""

    @abstractmethod
    def read_scores(self, fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
        """The `scores` of a prediction, over all the recipe's models. Unused ones may be zeros.

        `recipe.expects()` says which to read, and whether NaN is a gap.
        """

    def inspect_scores(self, scores: Scores, recipe: Recipe) -> tuple[Scores, Iterable[Notice]]:
        """The scores of a prediction with any repair, and the warnings beside `score_shift`."""
        return scores, ()

    @abstractmethod
    def read_labels(self, fields: Fields, target: Target) -> NDArray[Any]:
        """The `labels` of fresh rows, as a `Dataset` has them."""

    @abstractmethod
    def baselines(self, data: Dataset, metric: Metric) -> Baselines: ...

    @abstractmethod
    def selection(self, data: Dataset) -> Selection[Any]:
        """For budgets, and for the report's curve of models used."""

    @abstractmethod
    def errors(self, truth: Truth, prediction: Prediction) -> Floats:
        """[n] how far off each row is, to see which models err together."""

    @abstractmethod
    def events(self, truth: Truth, prediction: Prediction) -> Events:
        """For the report's calibration curve."""

    @abstractmethod
    def answer(self, prediction: Prediction, target: Target) -> Answer: ...


PROBLEMS = Registry[type[Problem]]("stackweights.problems")
