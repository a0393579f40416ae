"""One class out of several that have an order."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from stackweights.core.dataset import Scores
from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import NUMBER, Target
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.classification import read_positive
from stackweights.methods.method import MethodEntry
from stackweights.metrics.choosing import name_in
from stackweights.metrics.ordinal.qwk import OrdinalKappa
from stackweights.problems.classification import Classification
from stackweights.problems.classification.inspection import inspect
from stackweights.problems.ordinal.classes import encode_grades, read_grades
from stackweights.problems.ordinal.numbers import off_scale
from stackweights.problems.ordinal.reading import SCORE_TYPES, read_dataset, read_graded_scores
from stackweights.problems.problem import PROBLEMS, Reading, Recognition

_METHODS = {
    name: replace(entry, default_metric=None) for name, entry in Classification.methods.items()
}


@PROBLEMS.add
class Ordinal(Classification):
    name = "ordinal"
    default_metric = "qwk"
    headline_metrics = ("qwk", "mae", "accuracy")
    methods: Mapping[str, MethodEntry] = _METHODS | {
        "auto": replace(_METHODS["auto"], module="ordinal")
    }
    score_types = SCORE_TYPES

    @property
    def metric_problems(self) -> tuple[str, ...]:
        return self.name, Classification.name

    def recognise(self, fields: Fields) -> Recognition:
        """Kappa suits no other problem in which a model gives a number between the classes."""
        if name_in(fields.values.get("metric")) not in (OrdinalKappa.name, *OrdinalKappa.aliases):
            return Recognition()
        limits = Limits.from_environment()
        try:
            Classification().read(fields, limits)
        except InputError:
            with suppress(InputError):
                self.read(fields, limits)
                message = "The metric is qwk and the scores are no class scores, so the classes are"
                notice = Notice("problem_implied", f"{message} ordinal. Set «problem» to confirm.")
                return Recognition(True, (notice,))
        return Recognition()

    def read(self, fields: Fields, limits: Limits) -> Reading:
        found, with_classes = read_dataset(fields, limits)
        return Reading(found.data, lambda metric: inspect(with_classes, found, metric))

    def read_target(self, document: Fields) -> Target:
        document.require("classes")
        classes = read_grades(document.values["classes"], document.path("classes"))
        types = read_score_types(document, read_model_names(document), SCORE_TYPES)
        by_number = tuple(name for name, kind in types.items() if kind == NUMBER)
        return Target(self.name, classes, read_positive(document, classes), by_number=by_number)

    def read_scores(self, fields: Fields, recipe: Recipe, limits: Limits) -> Scores:
        return read_graded_scores(fields, recipe, limits)

    def read_labels(self, fields: Fields, target: Target) -> NDArray[Any]:
        return encode_grades(fields.values["labels"], target.classes)

    def inspect_scores(self, scores: Scores, recipe: Recipe) -> tuple[Scores, Iterable[Notice]]:
        scores, notices = super().inspect_scores(scores, recipe)
        read = [
            name for name, is_read in zip(recipe.models, recipe.consulted, strict=True) if is_read
        ]
        return scores, (*notices, *off_scale(scores, recipe.models, recipe.target, read))
