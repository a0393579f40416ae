"""Which models a fit may use, and why any model ends without weight."""

from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, Notice, show, show_all, word
from stackweights.evaluation.report import Unused
from stackweights.fitting.request import FitRequest
from stackweights.inputs.checks import find_constant_models, find_duplicate_models

_POOL_CROWDS = ("auto", "dawid_skene")
_VOTES_TO_JUDGE = 30


@dataclass(frozen=True)
class Screening:
    varying: list[int]  # the models whose scores differ between rows
    candidates: tuple[int, ...]
    twin_of: dict[int, list[int]]  # for each model with duplicates, all of its set
    warnings: tuple[Notice, ...]


def screen_models(request: FitRequest) -> Screening:
    data, method, budget = request.data, request.method, request.budget
    unjudged: set[int] = set()
    if method.name in _POOL_CROWDS and data.target.has_one_label:
        data, unjudged = _with_unlabelled(data), _newcomers(data)
    constant = [j for j in find_constant_models(data) if j not in unjudged]
    warnings = []
    if constant:
        stays = method.needs_all_models or len(constant) == data.n_models
        fate = "It tells the combiner nothing" if stays else "It is left out"
        faults = {j: _fault_of_constant(request.data, j) for j in constant}
        for fault in dict.fromkeys(faults.values()):
            names = show_all(data.models[j] for j in constant if faults[j] == fault)
            warnings.append(Notice("constant_model", f"Model {names} {fault}. {fate}."))
        constant = [] if stays else constant
    varying = sorted(set(range(data.n_models)) - set(constant))
    judged = set(varying) - unjudged
    duplicates = [twins for twins in find_duplicate_models(data) if twins[0] in judged]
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


def _fault_of_constant(data: Dataset, model: int) -> str:
    is_silent = data.present is not None and not data.present[:, model].any()
    return "scored none of the labelled rows" if is_silent else "gives every row the same scores"


def _with_unlabelled(data: Dataset) -> Dataset:
    """For comparing scores only."""
    if data.unlabelled is None:
        return data
    return replace(data, scores=np.concatenate([data.scores, data.unlabelled.values]))


def _newcomers(data: Dataset) -> set[int]:
    """In a crowd, voters with few votes look alike by chance, and count as typical ones."""
    if data.present is None or np.median(data.weights @ data.present) > 0.5:
        return set()
    return set(np.flatnonzero(data.present.sum(axis=0) < _VOTES_TO_JUDGE).tolist())


def explain_unused(
    request: FitRequest, screening: Screening, model: int, used: list[int], chosen: list[int]
) -> Unused | None:
    """Why a model has no weight. `chosen` are the models that the method was given."""
    if model in used:
        return None
    twins = [j for j in screening.twin_of.get(model, []) if j != model and j in chosen]
    if model not in screening.varying:
        reason, message = "constant", f"It {_fault_of_constant(request.data, model)}."
    elif twins and (model not in chosen or set(twins) & set(used)):
        reason = "duplicate"
        message = f"It has the same scores as {show(request.data.models[twins[0]])}."
    elif model not in chosen:
        reason, message = "over_budget", "Other models add more within the budget."
    else:
        reason, message = "dominated", "It adds nothing to the models that are used."
    return {"reason": reason, "message": word(message)}
