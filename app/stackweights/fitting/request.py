"""A fit's request, validated once into the value that the core trusts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from stackweights.core.dataset import Dataset, Label
from stackweights.core.errors import InputError, Notice, show, suggest
from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.inputs.checks import (
    find_inverted_models,
    inspect_classes,
    inspect_scores,
    inspect_weights,
    inverted_notice,
)
from stackweights.inputs.classification import Reading, read_by_model, read_profiles
from stackweights.methods.budget import Budget
from stackweights.methods.method import Ordering
from stackweights.methods.registry import ChosenMethod, read_method
from stackweights.methods.rules import FIXED_RULES
from stackweights.metrics.scoring import METRIC_NAMES, Metric
from stackweights.prior import compute_meta, parse_meta

# Accuracy says little once the largest class has this share of the weight.
_UNEVEN_SHARE = 0.9
_UNEVEN_RATIO = 20
# So that the orderings in an answer of /soi, or of an earlier fit, can be sent as they are.
_IGNORED_IN_ORDERINGS = ("margin", "metric", "tasks", "effective_tasks", "kept")


class FitFields(TypedDict, total=False):
    """The optional fields of a fit, as keywords."""

    method: str | Mapping[str, Any] | None
    metric: str | Mapping[str, Any] | None
    models: Any
    classes: Any
    positive_class: Label | None
    score_types: Any
    layout: str | None
    sample_weight: Any
    folds: Any
    groups: Any
    time: Any
    max_models: int | None
    costs: Any
    max_cost: float | None
    algorithms: Any
    meta: Mapping[str, float] | None
    features: Any
    orderings: Any
    prior: bool
    evaluate: bool
    store: bool
    seed: int


FIELD_NAMES = ("scores", "labels", *FitFields.__annotations__)


@dataclass(frozen=True, eq=False)
class FitRequest:
    data: Dataset
    classes: tuple[Label, ...]
    method: ChosenMethod
    metric: Metric
    budget: Budget
    orderings: tuple[Ordering, ...] | None  # when given, they take the prior's place
    algorithms: dict[str, str]
    meta: dict[str, float]
    prior: bool
    evaluate: bool
    store: bool
    seed: int
    warnings: tuple[Notice, ...]


def parse_request(body: Any, limits: Limits) -> FitRequest:
    """Check the fields of `POST /fit-weights`. Values may also be arrays and data frames."""
    given = Fields(body, "", FIELD_NAMES).values
    # R writes NULL as an empty object.
    fields = Fields({k: v for k, v in given.items() if not (isinstance(v, dict) and not v)}, "")
    reading = read_profiles(fields, limits)
    data = reading.data
    method = read_method(fields, (data.n_rows, data.n_models, data.n_classes), limits)
    metric = _read_metric(fields, "accuracy" if method.is_from_papers else "log_loss")
    warnings = (
        *reading.warnings,
        *_check_orientation(fields, reading, metric),
        *inspect_classes(data, reading.classes),
        *inspect_weights(data),
        *inspect_scores(data, reading.classes),
        *_check_metric_suits(data, metric),
    )
    return FitRequest(
        data=data,
        classes=reading.classes,
        method=method,
        metric=metric,
        budget=_read_budget(fields, data.models, method),
        orderings=_read_orderings(fields, data.models),
        algorithms=read_by_model(fields, "algorithms", data.models, lambda f, m: f.text(m, "")),
        meta=_read_meta(fields),
        prior=fields.flag("prior", True),
        evaluate=fields.flag("evaluate", True),
        store=fields.flag("store", True),
        seed=fields.integer("seed", 0),
        warnings=warnings,
    )


def _read_metric(fields: Fields, default: str) -> Metric:
    if isinstance(single(fields.values.get("metric")), Mapping):
        options = fields.nested("metric", ("name", "fpr"))
        options.require("name")
        metric = Metric(
            options.choice("name", METRIC_NAMES, default),
            options.number("fpr", None, minimum=0, maximum=1),
        )
        if metric.fpr is not None and metric.name != "recall_at_fpr":
            options.refuse("fpr", "Only recall_at_fpr takes it: remove it.")
    else:
        metric = Metric(fields.choice("metric", METRIC_NAMES, default))
    if metric.name == "recall_at_fpr" and metric.fpr is None:
        message = '«metric» recall_at_fpr needs a rate: {"name": "recall_at_fpr", "fpr": 0.01}.'
        raise InputError("missing_field", message, "metric.fpr")
    return metric


def _read_budget(fields: Fields, models: tuple[str, ...], method: ChosenMethod) -> Budget:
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
        fields.integer("max_models", None, minimum=1),
        fields.number("max_cost", math.inf, minimum=0),
    )
    if not budget.allows([int(budget.costs.argmin())]):
        fields.refuse("max_cost", f"The cheapest model costs {budget.costs.min():g}: raise it.")
    is_fixed = method.name in FIXED_RULES or method.needs_all_models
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


def _read_meta(fields: Fields) -> dict[str, float]:
    """Features line up with the labels as sent, before any row was skipped."""
    given = parse_meta(fields.values.get("meta"))
    if "features" not in fields:
        return given
    return compute_meta(fields.values["features"], fields.values["labels"]) | given


def _check_orientation(fields: Fields, reading: Reading, metric: Metric) -> Iterator[Notice]:
    """Whether the scores are those of the class taken as positive."""
    data, positive = reading.data, reading.classes[reading.data.positive]
    inverted = find_inverted_models(data)
    matters = reading.one_column or metric.name in ("f1", "average_precision", "recall_at_fpr")
    is_implied = isinstance(positive, str) and not (
        "classes" in fields or "positive_class" in fields
    )
    if data.n_classes == 2 and matters and is_implied:
        other = reading.classes[1 - data.positive]
        if len(inverted) > data.n_models / 2:
            raise InputError(
                "wrong_positive_class",
                f"{len(inverted)} of {data.n_models} models score far below chance for "
                f"{show(positive)}, the last label in sorted order. If the scores are those of "
                f"{show(other)}, set «positive_class» to it (with two columns, set «classes»).",
                "positive_class",
            )
        yield Notice(
            "positive_class_implied",
            f"{show(positive)} is taken as the positive class, because it sorts after "
            f"{show(other)}. Set «positive_class» to confirm or change that.",
        )
    for name, area in inverted.items():
        yield inverted_notice(name, area, positive)


def _check_metric_suits(data: Dataset, metric: Metric) -> Iterator[Notice]:
    shares = data.class_shares[data.class_shares > 0]
    is_uneven = shares.max() >= min(_UNEVEN_SHARE, max(0.5, _UNEVEN_RATIO * shares.min()))
    if metric.name == "accuracy" and is_uneven:
        yield Notice(
            "uneven_classes",
            f"One class has {shares.max():.1%} of the rows and another {shares.min():.1%}, so "
            "accuracy says little. Consider «metric» balanced_accuracy, f1 or log_loss.",
        )
