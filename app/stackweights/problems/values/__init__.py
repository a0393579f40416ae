"""The problems whose labels are numbers: one prediction for a row, or its quantiles."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats, Scores
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction, Target, Truth
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.level_columns import read_levels
from stackweights.inputs.values import VALUE_TYPES, read_amounts, read_value_dataset, read_values
from stackweights.inputs.wild_values import inspect_values
from stackweights.methods.method import MethodEntry
from stackweights.methods.values.selection import ValueSelection
from stackweights.metrics.metric import Metric
from stackweights.problems.problem import (
    PROBLEMS,
    Answer,
    Baselines,
    Events,
    Problem,
    Reading,
    Recognition,
)
from stackweights.problems.values.baselines import ValueBaselines
from stackweights.problems.values.recognition import recognise_regression

_METHODS = {
    "auto": MethodEntry("values.auto", is_guided=True, drops_duplicates=True),
    **dict.fromkeys(("equal", "median"), MethodEntry("values.rules", is_fixed=True)),
    **dict.fromkeys(("best_single", "greedy"), MethodEntry("values.rules")),
    "linear": MethodEntry("values.linear"),
    "ensemsp": MethodEntry("values.ensemsp", is_guided=True),
}


class _OfValues(Problem):
    methods: Mapping[str, MethodEntry] = _METHODS
    score_types: tuple[str, ...] = VALUE_TYPES
    selection_name = "least_squares"

    def read(self, fields: Fields, limits: Limits) -> Reading:
        data, notices = read_value_dataset(self.name, fields, limits)

        def inspect(metric: Metric) -> Iterable[Notice]:
            return (*notices, *inspect_values(data))

        return Reading(data, inspect)

    def read_scores(self, fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
        return read_values(fields, recipe, limits)

    def read_labels(self, fields: Fields, target: Target) -> NDArray[Any]:
        return read_amounts(fields.values["labels"])

    def baselines(self, data: Dataset, metric: Metric) -> Baselines:
        return ValueBaselines(data, metric)

    def selection(self, data: Dataset) -> ValueSelection:
        return ValueSelection(data)

    def errors(self, truth: Truth, prediction: Prediction) -> Floats:
        return np.asarray(prediction.values[:, truth.target.width // 2] - truth.labels)


@PROBLEMS.add
class Regression(_OfValues):
    name = "regression"
    default_metric = "rmse"
    headline_metrics = ("rmse", "mae", "r2")
    base_rate_title = "a constant prediction"

    def recognise(self, fields: Fields) -> Recognition:
        return recognise_regression(fields)

    def read_target(self, document: Fields) -> Target:
        return Target(self.name)

    def events(self, truth: Truth, prediction: Prediction) -> Events:
        return Events("value", prediction.values[:, 0], truth.labels, truth.weights)

    def answer(self, prediction: Prediction, target: Target) -> Answer:
        return {"predictions": prediction.values[:, 0]}


@PROBLEMS.add
class Quantile(_OfValues):
    name = "quantile"
    default_metric = "pinball"
    headline_metrics = ("pinball", "wis")
    own_fields = ("levels",)
    base_rate_title = "the labels' own quantiles"

    def read_target(self, document: Fields) -> Target:
        return Target(self.name, levels=read_levels(document))

    def events(self, truth: Truth, prediction: Prediction) -> Events:
        """Whether the label is below a level's quantile. A tie may count either way."""
        levels, labels = np.array(truth.target.levels), truth.labels[:, None]
        below, tied = labels < prediction.values, labels == prediction.values
        lacking, ties = levels - truth.weights @ below, truth.weights @ tied
        counted = np.clip(lacking / np.where(ties > 0, ties, 1), 0, 1)
        return Events(
            "below_quantile",
            np.tile(levels, len(labels)),
            (below + counted * tied).ravel(),
            np.repeat(truth.weights / len(levels), len(levels)),
        )

    def answer(self, prediction: Prediction, target: Target) -> Answer:
        return {"predictions": prediction.values, "levels": target.levels}
