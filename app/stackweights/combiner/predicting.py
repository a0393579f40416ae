"""From the fields of `POST /predict` to its answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from stackweights.combiner.conformal import Conformal, read_coverage
from stackweights.combiner.shift import Summary, find_shifts
from stackweights.core.dataset import Scores
from stackweights.core.errors import InputError, Notice, nearest, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Prediction
from stackweights.formulas.decision import Threshold
from stackweights.formulas.multilabel.thresholds import LabelThresholds
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import read_abstain, skips, with_blanks
from stackweights.inputs.arrays import named_columns, to_array
from stackweights.inputs.row_fields import check_indexes_agree
from stackweights.problems.choosing import problem_named
from stackweights.problems.problem import Answer

OPTIONS = ("threshold", "layout", "missing", "abstain", "coverage")
PREDICT_FIELDS = ("scores", *OPTIONS)


def answer_for(
    recipe: Recipe,
    summaries: Mapping[str, Summary],
    conformal: Conformal | None,
    fields: Fields,
    limits: Limits,
) -> Answer:
    fields.require("scores")
    problem = problem_named(recipe.target.problem)
    coverage = read_coverage(fields, recipe.target, conformal)
    check_indexes_agree({"scores": fields.values["scores"]})
    fitted = recipe
    recipe, fields = with_gaps_settled(recipe, fields)
    fields, outage = _with_nulls_if_all_are_down(recipe, fields)
    recipe, fields = _without_unused_models(recipe, fields)
    recipe = _with_threshold(recipe, fields)
    scores, warnings = problem.inspect_scores(problem.read_scores(fields, recipe, limits), recipe)
    prediction = predict_checked(recipe, scores)
    answer = problem.answer(prediction, recipe.target)
    answer["warnings"] = [*outage, *warnings, *find_shifts(summaries, scores, recipe)]
    if coverage is not None and conformal is not None:
        answer.update(conformal.answer(coverage, scores, prediction, recipe))
        answer["warnings"] += conformal.warnings(scores, recipe)
    if recipe.skips and not fitted.skips:
        answer["warnings"] += _misspelled_models(fitted, fields.values["scores"])
    if recipe.skips:
        answer["fallback_rows"], answer["rows_with_gaps"] = [], 0
    if scores.present is not None and recipe.gaps is not None:
        unscored = recipe.gaps.unscored(recipe.formula, scores.present)
        answer["fallback_rows"] = np.flatnonzero(unscored).tolist()
        answer["rows_with_gaps"] = int((~scores.present[:, recipe.formula.used()]).any(1).sum())
    return answer


def answer_for_row(recipe: Recipe, row: Scores) -> Answer:
    """For what `RowReader` read: it has no gap or fault, and one row shows no shift."""
    prediction = predict_checked(recipe, row)
    answer = problem_named(recipe.target.problem).answer(prediction, recipe.target)
    answer["warnings"] = []
    if recipe.skips:
        answer["fallback_rows"], answer["rows_with_gaps"] = [], 0
    return answer


def _misspelled_models(recipe: Recipe, scores: object) -> Iterator[Notice]:
    """A model that is left out passes for one that is down."""
    if isinstance(scores, Mapping) and (absent := set(recipe.required_models) - scores.keys()):
        unknown = [str(name) for name in scores.keys() - set(recipe.models)]
        for model in sorted(absent):
            if match := nearest(model, unknown):
                message = (
                    f"Model {show(model)} is taken to be down, but «scores» has {show(match)}."
                )
                yield Notice("unknown_model", f"{message} If that is the same model, rename it.")


def with_gaps_settled(recipe: Recipe, fields: Fields) -> tuple[Recipe, Fields]:
    """The request's `missing` and `abstain` override the fit's. Abstentions become null."""
    abstain = read_abstain(fields)
    skip_by_default = recipe.skips or abstain is not None
    fields = with_blanks(fields, recipe.abstain if abstain is None else abstain, skip_by_default)
    return recipe.skipping(skips(fields)), fields


def _with_nulls_if_all_are_down(recipe: Recipe, fields: Fields) -> tuple[Fields, list[Notice]]:
    """Models that cannot stand in still show how many rows there are."""
    columns = named_columns(fields.values["scores"]) if recipe.skips else None
    if not columns or not columns.keys() <= set(recipe.models):
        return fields, []
    sent = [name for name, part in columns.items() if part is not None]
    if not sent or any(map(recipe.expects().reads, sent)):
        return fields, []
    part = columns[sent[0]]
    values = next(iter((named_columns(part) or {}).values()), part)
    nulls = {recipe.required_models[0]: [None] * len(to_array(values, "«scores»"))}
    message = (
        f"«scores» lacks {show_all(recipe.required_models)}, and no other model can stand in, so "
        "every row gets the base rate."
    )
    return Fields({**fields.values, "scores": nulls}, ""), [Notice("fallback_rows", message)]


def predict_checked(recipe: Recipe, scores: Scores) -> Prediction:
    with np.errstate(all="ignore"):
        prediction = recipe.predict(scores)
    if np.count_nonzero(np.isfinite(prediction.values)) < prediction.values.size:
        message = "The combiner's weights overflow on these scores. Fit it again."
        raise InputError("invalid_combiner", message, "combiner")
    return prediction


def _without_unused_models(recipe: Recipe, fields: Fields) -> tuple[Recipe, Fields]:
    """Where most of a large pool goes unread, so that it costs no time and meets no limit."""
    scores, n_models = fields.values["scores"], len(recipe.models)
    if not recipe.reads_few:
        return recipe, fields
    narrow, columns = recipe.narrowed
    if isinstance(scores, Mapping) or named_columns(scores) is not None:
        return narrow, fields
    is_plain = "layout" not in fields and recipe.layout is None
    if is_plain and isinstance(scores, np.ndarray) and scores.shape[1:2] == (n_models,):
        return narrow, Fields({**fields.values, "scores": scores.take(columns, axis=1)}, "")
    return recipe, fields


def _with_threshold(recipe: Recipe, fields: Fields) -> Recipe:
    if "threshold" not in fields:
        return recipe
    has_several = bool(recipe.classes) and not recipe.target.has_one_label
    if len(recipe.classes) != 2 and not has_several:
        fields.refuse("threshold", f"It needs two classes, not {len(recipe.classes)}: omit it.")
    threshold = fields.number("threshold", 0.5, minimum=0, maximum=1)
    if has_several:
        return replace(recipe, decision=LabelThresholds.even(len(recipe.classes), threshold))
    return replace(recipe, decision=Threshold(threshold))
