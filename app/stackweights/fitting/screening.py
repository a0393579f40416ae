"""Which models a fit may use, and why any model ends without weight."""

from dataclasses import dataclass

from stackweights.core.errors import InputError, Notice, show, show_all, word
from stackweights.evaluation.report import Unused
from stackweights.fitting.request import FitRequest
from stackweights.inputs.checks import find_constant_models, find_duplicate_models


@dataclass(frozen=True)
class Screening:
    varying: list[int]  # the models whose scores differ between rows
    candidates: tuple[int, ...]
    twin_of: dict[int, list[int]]  # for each model with duplicates, all of its set
    warnings: tuple[Notice, ...]


def screen_models(request: FitRequest) -> Screening:
    data, method, budget = request.data, request.method, request.budget
    constant = find_constant_models(data)
    warnings = []
    if constant:
        stays = method.needs_all_models or len(constant) == data.n_models
        fate = "It tells the combiner nothing" if stays else "It is left out"
        names = show_all(data.models[j] for j in constant)
        message = f"Model {names} gives every row the same scores. {fate}."
        warnings.append(Notice("constant_model", message))
        constant = [] if stays else constant
    varying = sorted(set(range(data.n_models)) - set(constant))
    duplicates = [twins for twins in find_duplicate_models(data) if twins[0] in varying]
    spare: set[int] = set()
    for twins in duplicates:
        kept = min(twins, key=lambda j: budget.costs[j])
        # The other methods are defined on the models as given, duplicates included.
        drops = method.entry.drops_duplicates or not budget.allows(varying)
        spare |= set(twins) - {kept} if drops else set()
        fate = f"Only {show(data.models[kept])} is used." if drops else "Keep one of them."
        names = show_all(data.models[j] for j in twins)
        warnings.append(Notice("duplicate_models", f"Models {names} have the same scores. {fate}"))
    candidates = tuple(j for j in varying if j not in spare)
    if not budget.affordable(candidates):
        message = f"«max_cost» is {budget.max_cost:g}, which only buys constant models. Raise it."
        raise InputError("invalid_value", message, "max_cost")
    twin_of = {j: twins for twins in duplicates for j in twins}
    return Screening(varying, candidates, twin_of, tuple(warnings))


def explain_unused(
    request: FitRequest, screening: Screening, model: int, used: list[int], chosen: list[int]
) -> Unused | None:
    """Why a model has no weight. `chosen` are the models that the method was given."""
    if model in used:
        return None
    twins = [j for j in screening.twin_of.get(model, []) if j != model and j in chosen]
    if model not in screening.varying:
        reason, message = "constant", "It gives every row the same scores."
    elif twins and (model not in chosen or set(twins) & set(used)):
        reason = "duplicate"
        message = f"It has the same scores as {show(request.data.models[twins[0]])}."
    elif model not in chosen:
        reason, message = "over_budget", "Other models add more within the budget."
    else:
        reason, message = "dominated", "It adds nothing to the models that are used."
    return {"reason": reason, "message": word(message)}
