"""Any number of labels for each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats, Scores
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction, Target, Truth
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.labels import read_classes
from stackweights.inputs.score_types import SCORE_TYPES
from stackweights.methods.method import MethodEntry
from stackweights.methods.multilabel.selection import LabelSelection
from stackweights.metrics.metric import Metric
from stackweights.problems.multilabel.baselines import LabelBaselines
from stackweights.problems.multilabel.inspection import inspect
from stackweights.problems.multilabel.labels import has_several_labels, read_label_table
from stackweights.problems.multilabel.reading import read_dataset, read_label_scores
from stackweights.problems.problem import (
    PROBLEMS,
    Answer,
    Baselines,
    Events,
    Problem,
    Reading,
    Recognition,
)

_METHODS = {
    "auto": MethodEntry("multilabel.auto", drops_duplicates=True, tunes_decision=True),
    "linear": MethodEntry("multilabel.linear", tunes_decision=True),
    **dict.fromkeys(
        ("greedy", "best_single"), MethodEntry("multilabel.rules", tunes_decision=True)
    ),
    **dict.fromkeys(("equal", "median"), MethodEntry("multilabel.rules", is_fixed=True)),
}


@PROBLEMS.add
class Multilabel(Problem):
    name = "multilabel"
    default_metric = "log_loss"
    headline_metrics = ("log_loss", "f1", "roc_auc")
    methods: Mapping[str, MethodEntry] = _METHODS
    score_types = SCORE_TYPES
    selection_name = "least_squares"
    base_rate_title = "the label frequencies"

    def recognise(self, fields: Fields) -> Recognition:
        return Recognition(has_several_labels(fields))

    def read(self, fields: Fields, limits: Limits) -> Reading:
        data, notices = read_dataset(fields, limits)
        return Reading(data, lambda _: (*notices, *inspect(data)))

    def read_target(self, document: Fields) -> Target:
        document.require("classes")
        return Target(self.name, read_classes(document.values["classes"], document.path("classes")))

    def read_scores(self, fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
        return read_label_scores(fields, recipe, limits)

    def read_labels(self, fields: Fields, target: Target) -> NDArray[Any]:
        return read_label_table(fields.values["labels"], target.classes)[0]

    def baselines(self, data: Dataset, metric: Metric) -> Baselines:
        return LabelBaselines(data)

    def selection(self, data: Dataset) -> LabelSelection:
        return LabelSelection(data)

    def errors(self, truth: Truth, prediction: Prediction) -> Floats:
        return np.asarray(np.abs(truth.labels - prediction.values).mean(axis=1))

    def events(self, truth: Truth, prediction: Prediction) -> Events:
        width, observed = truth.target.width, truth.labels.ravel().astype(np.float64)
        weights = truth.weights.repeat(width) / width
        return Events("each_label", prediction.values.ravel(), observed, weights)

    def answer(self, prediction: Prediction, target: Target) -> Answer:
        return {
            "labels": np.asarray(prediction.decided),
            "probabilities": prediction.values,
            "classes": target.classes,
        }
