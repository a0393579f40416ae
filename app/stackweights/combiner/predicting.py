"""From the fields of `POST /predict` to its answer."""

from dataclasses import replace

import numpy as np

from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.decision import Threshold
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.row_fields import check_indexes_agree
from stackweights.problems.choosing import problem_named
from stackweights.problems.problem import Answer

PREDICT_FIELDS = ("scores", "threshold", "layout")


def answer_for(recipe: Recipe, fields: Fields, limits: Limits) -> Answer:
    fields.require("scores")
    problem = problem_named(recipe.target.problem)
    recipe = _with_threshold(recipe, fields)
    check_indexes_agree({"scores": fields.values["scores"]})
    scores = problem.read_scores(fields, recipe, limits)
    with np.errstate(all="ignore"):
        prediction = recipe.predict(scores)
    if not np.isfinite(prediction.values).all():
        message = "The combiner's weights overflow on these scores. Fit it again."
        raise InputError("invalid_combiner", message, "combiner")
    return problem.answer(prediction, recipe.target)


def _with_threshold(recipe: Recipe, fields: Fields) -> Recipe:
    if "threshold" not in fields:
        return recipe
    if len(recipe.classes) != 2:
        fields.refuse("threshold", f"It needs two classes, not {len(recipe.classes)}: omit it.")
    threshold = fields.number("threshold", 0.5, minimum=0, maximum=1)
    return replace(recipe, decision=Threshold(threshold))
