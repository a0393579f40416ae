"""A `Recipe` as the fields of a combiner's document, which every later release reads."""

from typing import Any

from stackweights.core.errors import InputError, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.decision import read_decision
from stackweights.formulas.formula import FORMULAS
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.absences import MISSING, read_abstain
from stackweights.inputs.by_model import read_model_names, read_score_types
from stackweights.inputs.layouts import LAYOUTS
from stackweights.problems.choosing import DEFAULT_PROBLEM, problem_named, problem_names


def _format_of(problem: str) -> int:
    """Format 1 knows only classification, and its readers would take any other problem for it."""
    return 1 if problem == DEFAULT_PROBLEM else 2


def write_recipe(recipe: Recipe) -> dict[str, Any]:
    target = recipe.target
    document: dict[str, Any] = {
        "format": _format_of(target.problem),
        "kind": recipe.formula.kind,
        "problem": target.problem,
        "models": list(recipe.models),
    }
    if target.classes:
        document["classes"] = list(target.classes)
        document["positive_class"] = target.classes[target.positive]
    if target.levels:
        document["levels"] = list(target.levels)
    document["score_types"] = dict(recipe.given_types)
    document["required_models"] = list(recipe.required_models)
    document |= recipe.formula.to_dict()
    if target.classes:
        document["decision"] = recipe.decision.to_dict()
    options = {
        "layout": recipe.layout,
        "missing": "skip" if recipe.skips else None,
        "abstain": recipe.abstain,
        "gaps": recipe.gaps and recipe.gaps.to_dict(),
    }
    return document | {name: value for name, value in options.items() if value is not None}


def read_recipe(fields: Fields) -> Recipe:
    fields.require("format")
    newest = _format_of(fields.text("problem", DEFAULT_PROBLEM))
    if fields.integer("format", 1, minimum=1) > newest:
        fields.refuse("format", f"This release reads format {newest}. Upgrade Stackweights.")
    fields.require("kind", "models")
    problem = problem_named(fields.choice("problem", problem_names(), DEFAULT_PROBLEM))
    kinds = {kind.kind: kind for kind in FORMULAS if problem.name in kind.problems}
    kind = fields.text("kind", "")
    if kind not in kinds:
        fields.refuse("kind", f"This release knows {show_all(kinds)}. Upgrade Stackweights.")
    models, target = read_model_names(fields), problem.read_target(fields)
    limits = Limits.from_environment()
    limits.check("models", len(models), "combiner.models")
    limits.check("classes", target.width, "combiner.classes")
    types = read_score_types(fields, models, problem.score_types)
    types |= dict.fromkeys(target.by_number, "margin")
    formula = kinds[kind].from_fields(fields, len(models), target)
    if not formula.used().any():
        message = "Every weight of the combiner is zero. Fit it again."
        raise InputError("invalid_combiner", message, "combiner")
    gaps = None
    if "gaps" in fields:
        gaps = Gaps.from_fields(fields.nested("gaps"), len(models), target.width)
    return Recipe(
        models,
        tuple(types.get(name, problem.score_types[0]) for name in models),
        target,
        formula,
        read_decision(fields.nested("decision"), target),
        gaps,
        abstain=read_abstain(fields),
        layout=fields.choice("layout", LAYOUTS, None),
    ).skipping(fields.choice("missing", MISSING, "error") == "skip")
