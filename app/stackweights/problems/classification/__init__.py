"""One class out of several."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats, Scores
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction, Target, Truth
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.classification import (
    as_gaps,
    empty_rows_of,
    read_class_scores,
    read_dataset,
    read_positive,
)
from stackweights.inputs.labels import encode_labels, read_classes, read_labels
from stackweights.inputs.score_types import SCORE_TYPES
from stackweights.methods.method import MethodEntry
from stackweights.methods.rules import FIXED_RULES
from stackweights.methods.selection import PoolSelection
from stackweights.metrics.metric import Metric
from stackweights.problems.classification.baselines import ClassBaselines
from stackweights.problems.classification.inspection import inspect
from stackweights.problems.problem import PROBLEMS, Answer, Baselines, Events, Problem, Reading

_METHODS = {
    "auto": MethodEntry(
        "auto", is_guided=True, drops_duplicates=True, tunes_decision=True, needs_labels=False
    ),
    "dawid_skene": MethodEntry("dawid_skene", tunes_decision=True, needs_labels=False),
    **dict.fromkeys(
        ("linear", "type1", "type2", "type3"), MethodEntry("linear", default_metric="accuracy")
    ),
    "ensemsp": MethodEntry("ensemsp", default_metric="accuracy", is_guided=True),
    "lpboost": MethodEntry("ensemsp", default_metric="accuracy"),
    "greedy": MethodEntry("greedy"),
    "rank_mean": MethodEntry("rank_mean", is_fixed=True),
    **dict.fromkeys(("best_single", "weighted_vote"), MethodEntry("rules")),
    **dict.fromkeys(FIXED_RULES, MethodEntry("rules", is_fixed=True, needs_labels=False)),
}


@PROBLEMS.add
class Classification(Problem):
    name = "classification"
    default_metric = "log_loss"
    headline_metrics: tuple[str, ...] = ("log_loss", "accuracy", "roc_auc")
    methods: Mapping[str, MethodEntry] = _METHODS
    score_types: tuple[str, ...] = SCORE_TYPES
    selection_name = "log_pool"
    base_rate_title = "the class frequencies"

    def read(self, fields: Fields, limits: Limits) -> Reading:
        found = read_dataset(fields, limits)
        return Reading(found.data, partial(inspect, fields, found))

    def read_target(self, document: Fields) -> Target:
        document.require("classes")
        classes = read_classes(document.values["classes"], document.path("classes"))
        return Target(self.name, classes, read_positive(document, classes))

    def read_scores(self, fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
        return read_class_scores(fields, recipe, limits)

    def read_labels(self, fields: Fields, target: Target) -> NDArray[Any]:
        return encode_labels(read_labels(fields.values["labels"]), target.classes)[0]

    def inspect_scores(self, scores: Scores, recipe: Recipe) -> tuple[Scores, Iterable[Notice]]:
        faults = empty_rows_of(scores, recipe.models, recipe.consulted)
        # A combiner of 0.1.0 has no way with gaps, and goes on predicting as it did.
        return as_gaps(scores, faults, recipe.target) if recipe.gaps else (scores, ())

    def baselines(self, data: Dataset, metric: Metric) -> Baselines:
        return ClassBaselines(data)

    def selection(self, data: Dataset) -> PoolSelection:
        return PoolSelection(data)

    def errors(self, truth: Truth, prediction: Prediction) -> Floats:
        return np.asarray(1 - prediction.values[np.arange(len(truth.labels)), truth.labels])

    def events(self, truth: Truth, prediction: Prediction) -> Events:
        probabilities = prediction.values
        is_binary = truth.target.width == 2
        called = truth.target.positive if is_binary else probabilities.argmax(axis=1)
        return Events(
            "positive_class" if is_binary else "most_probable_class",
            probabilities[np.arange(len(probabilities)), called],
            np.asarray(truth.labels == called, dtype=np.float64),
            truth.weights,
        )

    def answer(self, prediction: Prediction, target: Target) -> Answer:
        is_mixed = len(set(map(type, target.classes))) > 1
        classes = np.array(target.classes, dtype=object if is_mixed else None)
        return {
            "labels": classes[prediction.decided],
            "probabilities": prediction.values,
            "classes": target.classes,
        }
