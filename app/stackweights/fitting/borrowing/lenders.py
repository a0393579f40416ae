"""The earlier fits that a new one may draw on, and their formulas over its models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Dataset, Indices
from stackweights.core.errors import InputError, show
from stackweights.core.fields import as_list, single
from stackweights.fitting.request import FitRequest
from stackweights.fitting.result import FitResult
from stackweights.formulas.mixture import LACKING, MixtureFormula, Part
from stackweights.prior import Task
from stackweights.prior.answers import WhyUnused
from stackweights.prior.learned import is_generated

MOST_RELATED = 16
_HARMLESS_OVERLAP = 0.1  # of the new fit's rows


@dataclass(frozen=True)
class Lender:
    title: str  # a reference, an id, or its place in `related`
    combiner: Combiner
    is_kin: bool = True  # whether generated names such as `model_0` mean the same models


@dataclass(frozen=True)
class Past:
    lenders: Sequence[Lender] = ()  # the likeliest to help first
    tasks: Sequence[Task] = ()  # learned fits that count in the orderings


PastSource = Callable[[FitRequest], Past]


def read_related(related: object, find: Callable[[str, str], Lender]) -> list[Lender]:
    """`find` gives what a reference names, and takes the reference's field too."""
    items = [single(item) for item in as_list(related)]
    if len(items) > MOST_RELATED:
        message = f"«related» has {len(items):,} fits. Give at most {MOST_RELATED}."
        raise InputError("invalid_value", message, "related")
    fields = (f"related[{i}]" for i in range(len(items)))
    return [
        find(item, field) if isinstance(item, str) else Lender(field, _as_combiner(item, field))
        for item, field in zip(items, fields, strict=True)
    ]


def _as_combiner(item: object, field: str) -> Combiner:
    if isinstance(item, Combiner | FitResult):
        return item if isinstance(item, Combiner) else item.combiner
    if not isinstance(item, Mapping):
        message = f"«related» has {show(item)}. Give combiners, or references to stored ones."
        raise InputError("invalid_value", message, field)
    try:
        return Combiner.from_dict(item)
    except InputError as error:
        message = f"«related» has a faulty combiner at {field}. {error.template}"
        raise InputError(error.code, message, field) from None


def past_of_library(request: FitRequest) -> Past:
    """The library has no history, so it draws on the combiners that it is given."""

    def refuse(reference: str, field: str) -> Lender:
        raise InputError(
            "invalid_value",
            f"«related» has {show(reference)}, but only a service knows references. "
            "Give the combiner itself, or on the command line its file.",
            field,
        )

    related = request.options.related
    return Past() if related is None else Past(read_related(related, refuse))


def match_models(lender: Lender, data: Dataset, allowed: Sequence[int]) -> Indices:
    """Where each of the lender's models is among these, or LACKING. Score types must agree."""
    places = {
        (data.models[j], data.score_types[j]): j
        for j in allowed
        if lender.is_kin or not is_generated(data.models[j])
    }
    theirs = zip(lender.combiner.models, lender.combiner.score_types, strict=True)
    return np.array([places.get(model, LACKING) for model in theirs], dtype=np.intp)


def _has_seen(lender: Lender, data: Dataset) -> bool:
    """Whether its digest knows many of these rows. It cannot tell without all of its models."""
    at_fit, used = lender.combiner._at_fit, lender.combiner._recipe.formula.used()
    columns = match_models(lender, data, range(data.n_models))[used]
    if at_fit is None or (columns == LACKING).any():
        return False
    own = data.given.select(columns)
    share = at_fit.digest.share_seen(own.values, own.present, np.ones(len(columns), dtype=bool))
    return share * at_fit.effective_rows > _HARMLESS_OVERLAP * data.effective_rows


def adapt(lender: Lender, data: Dataset, matched: Indices) -> MixtureFormula | WhyUnused:
    """The lender's formula over the models of `data`."""
    recipe = lender.combiner._recipe
    if replace(recipe.target, positive=data.target.positive) != data.target:
        return "other_target"
    parts = [
        adapted
        for part in MixtureFormula.of(recipe.formula).parts
        if (adapted := _adapt_part(part, data, matched))
    ]
    total = sum(part.share for part in parts)
    if not parts:
        return "no_shared_models"
    if _has_seen(lender, data):
        return "rows_seen_in_fit"
    return MixtureFormula(tuple(replace(part, share=part.share / total) for part in parts))


def _adapt_part(part: Part, data: Dataset, matched: Indices) -> Part | None:
    """The shared models stand in for the lacking ones, each as much as the part relies on it."""
    columns = np.where(part.columns == LACKING, LACKING, matched[part.columns])
    shared = part.formula.used() & (columns != LACKING)
    if not shared.any():
        return None
    adapted = Part(part.share, part.formula, columns, np.zeros(data.n_models))
    if (columns != LACKING)[part.formula.consulted()].all():
        return adapted
    first = np.eye(1, data.n_models, columns[shared][0])[0]
    sizes = replace(adapted, stand_in=first).own_influence(data) + 1e-12
    weights = np.bincount(columns[shared], sizes[shared], data.n_models)
    types = np.array(data.score_types)
    weights = weights * (types == types[weights.argmax()])
    return replace(adapted, stand_in=weights / weights.sum())
