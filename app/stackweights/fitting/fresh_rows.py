"""Labelled rows, read for each saved combiner just as its predictions would read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Dataset, Mask
from stackweights.core.errors import InputError, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.arrays import named_columns
from stackweights.inputs.row_fields import check_indexes_agree, dataset_of, refuse_names_for_values
from stackweights.problems.choosing import problem_named


@dataclass(frozen=True, eq=False)
class _Wanting(Recipe):
    """Makes a reader take these models, whether or not the formula uses them."""

    wanted: tuple[str, ...] = ()

    @property
    def consulted(self) -> Mask:
        return np.isin(self.models, self.wanted)


class FreshRows:
    """The combiners all predict the same thing."""

    def __init__(self, given: Fields, combiners: Sequence[Combiner], limits: Limits) -> None:
        given.require("scores", "labels")
        check_indexes_agree(given.values)
        refuse_names_for_values(given)
        _refuse_unnamed_scores(given.values["scores"], combiners)
        self.fields, self._limits = given, limits
        self.problem = problem_named(combiners[0].problem)
        self._labels = self.problem.read_labels(given, combiners[0]._recipe.target)

    def read_for(self, combiner: Combiner) -> Dataset:
        return self._read(combiner._recipe)

    def predict(self, combiner: Combiner, data: Dataset) -> Prediction:
        with np.errstate(all="ignore"):
            prediction = combiner._recipe.predict(data.given)
        if not np.isfinite(prediction.values).all():
            message = "A combiner's weights overflow on these scores. Fit it again."
            raise InputError("invalid_combiner", message, "combiners")
        return prediction

    def read_models_of(self, combiner: Combiner) -> Dataset:
        """Those of its models that were sent. One that it does not use is no cause for an error."""
        recipe, scores = combiner._recipe, self.fields.values["scores"]
        wanted = recipe.models
        if isinstance(scores, Mapping):
            required = set(recipe.required_models)
            wanted = tuple(one for one in wanted if one in required or scores.get(one) is not None)
        parts = {part.name: getattr(recipe, part.name) for part in fields(recipe)}
        try:
            data = self._read(_Wanting(**parts, wanted=wanted))
        except InputError:
            data, wanted = self._read(recipe), recipe.required_models
        return data.select(np.flatnonzero(np.isin(recipe.models, wanted)))

    def _read(self, recipe: Recipe) -> Dataset:
        scores = self.problem.read_scores(self.fields, recipe, self._limits)
        if len(scores) != len(self._labels):
            raise InputError(
                "length_mismatch",
                f"«scores» has {len(scores)} rows, but «labels» has {len(self._labels)}. "
                "Give one label for each row.",
                "labels",
            )
        return dataset_of(self.fields, scores, self._labels, recipe.models, recipe.target)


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
