"""`linear` for several labels: the combiner of two classes, for each label or for all at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.multilabel.linear import LabelLinear
from stackweights.methods import linear
from stackweights.methods.linear.method import Linear
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.multilabel.calibration import (
    base_rate_logits,
    filled_chances,
    fit_chances,
    with_thresholds,
)
from stackweights.metrics.classification.log_loss import LogLoss
from stackweights.solvers.status import SolverStatus

_SEARCHED_LABELS = 3


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method")
    if "tying" in fields or fields.integer("type", 2, minimum=1, maximum=3) == 3:
        fix = "Several labels have type 1 (shared weights) or type 2 (each label's own)."
        fields.refuse("tying" if "tying" in fields else "type", fix)
    n_rows, n_models, n_labels = shape
    n_rows *= n_labels if fields.integer("type", 2) == 1 else 1
    given = {**options, "loss": fields.values.get("loss") or "logistic"}
    inner = linear.parse(name, given, (n_rows, n_models, 2), limits)
    assert isinstance(inner, Linear)
    return LinearByLabel(inner)


@dataclass(frozen=True)
class LinearByLabel:
    inner: Linear

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        chances = fit_chances(data)
        each, inner_context = filled_chances(data, chances), FitContext(LogLoss(), context.seed)
        if self.inner.tying == 1:
            shared = self.inner.fit(_two_classes(data, each, slice(None)), inner_context)
            fits, solved = dict.fromkeys(range(data.n_classes), shared), [shared]
        else:
            fits = self._fit_each(data, each, inner_context)
            solved = list(fits.values())
        weights, offsets = np.zeros(each.shape[1:]), base_rate_logits(data)
        for label, fitted in fits.items():
            weights[:, label], offsets[label] = _as_logit(fitted)
        formula = LabelLinear(weights, offsets, chances)
        warnings = {notice.code: notice for fitted in solved for notice in fitted.warnings}
        return replace(
            with_thresholds(formula, solved[0].method, data, context.metric),
            solver=_together([fitted.solver for fitted in solved]),
            warnings=tuple(warnings.values()),
        )

    def _fit_each(self, data: Dataset, each: Floats, context: FitContext) -> dict[int, Fitted]:
        """At one lambda: the median of a few labels' best. A label with no weight is left out."""

        def fit_labels(method: Linear, labels: list[int]) -> dict[int, Fitted]:
            fits = {}
            for label in labels:
                try:
                    fits[label] = method.fit(
                        _two_classes(data, each, slice(label, label + 1)), context
                    )
                except InputError as error:
                    if error.code != "all_weights_zero" or (label == labels[-1] and not fits):
                        raise
            return fits

        shares, method = data.weights @ data.labels, self.inner
        varying = [int(k) for k in np.argsort(-shares, kind="stable") if np.ptp(data.labels[:, k])]
        if method.strength is None:
            searched = fit_labels(method, varying[:: -(-len(varying) // _SEARCHED_LABELS)])
            found = [Fields(one.method, "").number("lambda", 0.0) for one in searched.values()]
            method = replace(method, strength=median_low(found))
        return fit_labels(method, varying)


def _two_classes(data: Dataset, each: Floats, labels: slice) -> Dataset:
    """A row for each of these labels of each row. A row's labels stay on one side of a split."""
    chances = each[:, :, labels].swapaxes(1, 2)
    n_labels = chances.shape[1]
    rows = np.arange(data.n_rows).repeat(n_labels)
    flat = chances.reshape(len(rows), -1)
    folds, groups, time = (
        v if v is None else v[rows] for v in (data.folds, data.groups, data.time)
    )
    return Dataset(
        np.stack([1 - flat, flat], axis=2),
        data.labels[:, labels].ravel().astype(np.intp),
        data.weights[rows] / n_labels,
        data.models,
        ("probability",) * data.n_models,
        Target.numbered(2),
        folds=folds,
        groups=rows if groups is None and n_labels > 1 else groups,
        time=time,
    )


def _as_logit(fitted: Fitted) -> tuple[Floats, float]:
    """The [M] weights on the label's probability, and the offset."""
    formula = fitted.formula
    assert isinstance(formula, LinearFormula)
    assert formula.calibration is not None
    weights = formula.calibration.scale * formula.weights.reshape(len(formula.weights), -1)
    against, favouring = weights[:, 0], weights[:, -1]
    return against + favouring, float(np.diff(formula.calibration.offsets)[0] - against.sum())


def _together(statuses: list[SolverStatus]) -> SolverStatus:
    """The objective is the mean over the labels."""
    return SolverStatus(
        "optimal" if all(one.status == "optimal" for one in statuses) else "not_converged",
        float(np.mean([one.objective or 0.0 for one in statuses])),
        float(np.mean([one.gap or 0.0 for one in statuses])),
        sum(one.iterations for one in statuses),
        sum(one.seconds for one in statuses),
    )
