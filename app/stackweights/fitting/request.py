"""A fit's request, validated once into the value that the core trusts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, Notice, show, suggest
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.references import check_name
from stackweights.core.target import Label
from stackweights.core.validation import checked
from stackweights.fitting.drift.half_life import read_half_life
from stackweights.fitting.options import FIELD_NAMES, FitOptions
from stackweights.inputs.absences import refuse_abstaining_class, settle_absences, skips
from stackweights.inputs.by_model import read_by_model
from stackweights.inputs.checks import inspect_weights
from stackweights.inputs.frame_roles import without_role_columns
from stackweights.inputs.layouts import LAYOUTS
from stackweights.inputs.row_fields import ROW_FIELDS, check_indexes_agree, refuse_names_for_values
from stackweights.methods.budget import Budget
from stackweights.methods.choosing import ChosenMethod, read_method
from stackweights.methods.method import Ordering
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import Metric
from stackweights.prior import compute_meta, parse_meta
from stackweights.prior.meta.extract import describe_dataset
from stackweights.problems.choosing import method_names, settle_problem
from stackweights.problems.problem import PROBLEMS, Problem

# So that the orderings in an answer of /soi, or of an earlier fit, can be sent as they are.
_IGNORED_IN_ORDERINGS = ("margin", "metric", "tasks", "effective_tasks", "kept")


@dataclass(frozen=True, eq=False)
class FitRequest:
    options: FitOptions  # without the arrays, which `data` has
    problem: Problem
    data: Dataset
    method: ChosenMethod
    metric: Metric
    budget: Budget
    half_life: float | None
    orderings: tuple[Ordering, ...] | None  # when given, they take the prior's place
    algorithms: dict[str, str]
    meta: dict[str, float]
    skips: bool
    abstain: Label | None
    layout: str | None
    warnings: tuple[Notice, ...]


def parse_request(body: Any, limits: Limits) -> FitRequest:
    """Check the fields of `POST /fit-weights`. Values may also be arrays and data frames."""
    given = Fields(body, "", FIELD_NAMES).values
    # R writes NULL as an empty object.
    fields = Fields({k: v for k, v in given.items() if not (isinstance(v, dict) and not v)}, "")
    fields.require("scores")
    options = _read_options(fields)
    check_indexes_agree(fields.values)
    refuse_names_for_values(fields)
    fields, guesses = without_role_columns(fields)
    sent = fields
    fields, abstain = settle_absences(fields)
    problem, notices = settle_problem(fields)
    _refuse_fields_of_others(fields, problem)
    reading = problem.read(fields, limits)
    data = reading.data
    _refuse_nothing_but_gaps(data)
    refuse_abstaining_class(abstain, data.target.classes)
    shape = data.n_rows, data.n_models, data.scores.shape[2]
    method = read_method(fields, problem.methods, method_names(), shape, limits)
    default_metric = method.entry.default_metric or problem.default_metric
    asked = fields.values["metric"] if "metric" in fields else default_metric
    metric = read_metric(asked, problem.metric_problems).for_target(data.target)
    metric.check(data)
    return FitRequest(
        options=options,
        problem=problem,
        data=data,
        method=method,
        metric=metric,
        warnings=(*guesses, *notices, *reading.inspect(metric), *inspect_weights(data)),
        budget=_read_budget(fields, options, data.models, method),
        half_life=read_half_life(fields, data.clock),
        orderings=_read_orderings(fields, data.models),
        algorithms=read_by_model(fields, "algorithms", data.models, lambda f, m: f.text(m, "")),
        meta=_read_meta(sent, data),
        skips=skips(fields),
        abstain=abstain,
        layout=fields.choice("layout", LAYOUTS, None),
    )


def _refuse_fields_of_others(fields: Fields, problem: Problem) -> None:
    for other in PROBLEMS:
        for name in set(other.own_fields) - set(problem.own_fields):
            if name in fields:
                fields.refuse(
                    name, f"It is for the «problem» {other.name}. Set that, or remove it."
                )


def _refuse_nothing_but_gaps(data: Dataset) -> None:
    if data.n_rows and data.present is not None and not data.present.any():
        message = "No model has a score for any labelled row. Check «scores», and «abstain»."
        raise InputError("non_finite_score", message, "scores")


def _read_options(fields: Fields) -> FitOptions:
    small = {name: value for name, value in fields.values.items() if name not in ROW_FIELDS}
    options = checked(FitOptions, small)
    if options.name is not None and check_name(options.name) and not options.store:
        fields.refuse("name", "A name is for a stored fit, and «store» is false. Remove one.")
    if options.learn and not options.store:
        fields.refuse("learn", "Only a stored fit is learned, and «store» is false. Remove one.")
    return options


def _read_budget(
    fields: Fields, options: FitOptions, models: tuple[str, ...], method: ChosenMethod
) -> Budget:
    costs = read_by_model(
        fields, "costs", models, lambda by_model, name: by_model.number(name, 0.0, minimum=0)
    )
    if costs or "max_cost" in fields:
        for name in models:
            if name not in costs:
                message = f"«costs» has nothing for model {show(name)}. Give every model's cost."
                raise InputError("missing_field", message, "costs")
    budget = Budget(
        np.array([costs.get(name, 1.0) for name in models]),
        options.max_models,
        math.inf if options.max_cost is None else options.max_cost,
    )
    if not budget.allows([int(budget.costs.argmin())]):
        fields.refuse("max_cost", f"The cheapest model costs {budget.costs.min():g}: raise it.")
    is_fixed = method.entry.is_fixed or method.needs_all_models
    if is_fixed and not budget.allows(range(len(models))):
        name = "max_models" if "max_models" in fields else "max_cost"
        subject = "A custom tying" if method.needs_all_models else f"Method {method.name}"
        fields.refuse(name, f"{subject} uses every model: remove it, or use method auto.")
    return Budget(budget.costs) if is_fixed else budget


def _read_orderings(fields: Fields, models: tuple[str, ...]) -> tuple[Ordering, ...] | None:
    if "orderings" not in fields:
        return None
    orderings = []
    allowed = ("better", "worse", "reliability", *_IGNORED_IN_ORDERINGS)
    for record in fields.records("orderings", allowed):
        record.require("better", "worse")
        better, worse = record.text("better", ""), record.text("worse", "")
        for side, name in (("better", better), ("worse", worse)):
            if name not in models:
                record.refuse(side, f"That is not a model. {suggest(name, models)}")
        if better == worse:
            record.refuse("worse", "That is also 'better'. Name two different models.")
        reliability = record.number("reliability", 1.0, minimum=-1, maximum=1)
        if reliability > 0:
            orderings.append(Ordering(better, worse, reliability))
    return tuple(orderings)


def _read_meta(fields: Fields, data: Dataset) -> dict[str, float]:
    """Features line up with the labels as sent, before any row was skipped."""
    given = parse_meta(fields.values.get("meta"))
    if "features" not in fields or not data.n_rows:
        return given
    if skips(fields) or "abstain" in fields or data.labels.ndim > 1:
        return describe_dataset(fields.values["features"], data) | given
    problem = "classification" if data.target.classes else "regression"
    return compute_meta(fields.values["features"], fields.values["labels"], problem=problem) | given
