"""Labelled rows, read for each saved combiner just as its predictions would read them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.combiner.predicting import predict_checked, with_gaps_settled
from stackweights.combiner.shift import find_shifts
from stackweights.core.dataset import Dataset, Mask, Scores
from stackweights.core.errors import InputError, Notice, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import MISSING, settle_absences
from stackweights.inputs.arrays import named_columns
from stackweights.inputs.row_fields import check_indexes_agree, dataset_of, refuse_names_for_values
from stackweights.problems.choosing import problem_named


@dataclass(frozen=True, eq=False)
class Applied:
    """`data` and `prediction` have the rows that count: those with a label and a weight."""

    data: Dataset
    prediction: Prediction
    warnings: list[Notice]


class _ReadingAll(Recipe):
    """Makes a reader take every model, whether or not the formula uses it."""

    @cached_property
    def consulted(self) -> Mask:
        return np.ones(len(self.models), dtype=bool)


class FreshRows:
    """The combiners all predict the same thing."""

    def __init__(self, given: Fields, combiners: Sequence[Combiner], limits: Limits) -> None:
        given.require("scores", "labels")
        check_indexes_agree(given.values)
        refuse_names_for_values(given)
        _refuse_unnamed_scores(given.values["scores"], combiners)
        self.fields, self._limits = given, limits
        first = combiners[0]._recipe
        self.problem = problem_named(first.target.problem)
        by_default = "skip" if first.skips or "abstain" in given else "error"
        of_labels = {"missing": given.choice("missing", MISSING, by_default), "abstain": None}
        self._labelled = settle_absences(Fields({**given.values, **of_labels}, ""))[0]
        self._labels = self.problem.read_labels(self._labelled, first.target)

    def apply(self, combiner: Combiner) -> Applied:
        recipe, given = with_gaps_settled(combiner._recipe, self.fields)
        scores, warnings = self._read(given, recipe)
        warnings += find_shifts(combiner._summaries, scores, recipe)
        data = self._with_labels(scores, recipe)
        return Applied(data, predict_checked(recipe, data.given), warnings)

    def models_of(self, combiner: Combiner) -> Dataset:
        """Those that were sent. One that the combiner does not use is no cause for an error."""
        recipe, given = with_gaps_settled(combiner._recipe, self.fields)
        parts = {part.name: getattr(recipe, part.name) for part in fields(recipe)}
        try:
            every = replace(_ReadingAll(**parts), skips=True)
            scores, was_read = self._read(given, every)[0], every.consulted
        except InputError:
            scores, was_read = self._read(given, recipe)[0], recipe.consulted
        data = self._with_labels(scores, recipe)
        was_sent = was_read if data.present is None else was_read & data.present.any(axis=0)
        return data.select(np.flatnonzero(was_sent))

    def _read(self, given: Fields, recipe: Recipe) -> tuple[Scores, list[Notice]]:
        scores = self.problem.read_scores(given, recipe, self._limits)
        if len(scores) != len(self._labels):
            raise InputError(
                "length_mismatch",
                f"«scores» has {len(scores)} rows, but «labels» has {len(self._labels)}. "
                "Give one label for each row.",
                "labels",
            )
        scores, warnings = self.problem.inspect_scores(scores, recipe)
        return scores, list(warnings)

    def _with_labels(self, scores: Scores, recipe: Recipe) -> Dataset:
        return dataset_of(self._labelled, scores, self._labels, recipe.models, recipe.target)


def _refuse_unnamed_scores(scores: object, combiners: Sequence[Combiner]) -> None:
    first = combiners[0].models
    for other in (combiner.models for combiner in combiners):
        if other != first and named_columns(scores) is None:
            raise InputError(
                "ambiguous_layout",
                f"One combiner has the models {show_all(first, most=4)}, and another "
                f"{show_all(other, most=4)}. Give «scores» by model name.",
                "scores",
            )
