"""`linear`: penalised regression on the models' predictions, with no intercept."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, LimitError, Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.methods.linear.options import read_objective
from stackweights.methods.method import FitContext, Fitted, Method, MethodDetails, Shape
from stackweights.methods.values.basics import finish_for, weighted_sum
from stackweights.methods.values.search import Design, read_loss, search, settle_loss
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.values.conic import CurvedPenalty
from stackweights.solvers.values.losses import Terms

_OPTIONS = ("type", "loss", "penalty", "l1_ratio", "p", "lambda", "constraint")
# Times the best model's loss, so that the search does not depend on the labels' unit.
_GRID = 10 ** np.arange(0, -5.5, -0.5)
_UNSEARCHED = 1e-2
_MOST_COUPLED_CELLS = 2_000_000


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method", _OPTIONS)
    n_rows, n_models, width = shape
    by_level = fields.integer("type", 1, minimum=1, maximum=2) == 2 and width > 1
    objective = read_objective(Fields({**options, "loss": None}, "method"), 2 if by_level else 1)
    if by_level and objective.penalty == "group":
        most = _MOST_COUPLED_CELLS // (n_models * width**2)
        if n_rows > most:
            raise LimitError(
                "too_large_for_general_solver",
                f"The penalty 'group' on type 2 takes at most {most:,} rows of this shape, not "
                f"{n_rows:,}. Use type 1, where it drops whole models too.",
                "method.penalty",
            )
    strength = fields.number("lambda", None, minimum=0, maximum=1e100)
    return Linear(read_loss(fields), objective, by_level, strength)


@dataclass(frozen=True)
class Linear:
    loss: str | None  # None for the one nearest the metric
    objective: Objective  # for its penalty and constraint
    by_level: bool
    strength: float | None  # lambda; None to cross-validate it

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        loss, metric = settle_loss(self.loss, data, context), context.metric
        design = Design(loss, self.by_level, self.objective.penalty == "group")
        terms_at = partial(self._terms, width=data.target.width)
        details, warnings = MethodDetails(), []
        if self.strength is None:
            scale = design.best_own_loss(data) / data.target.width
            scores = search(design, terms_at, (scale * _GRID).tolist(), data, context)
            # The sort is stable and the grid falls, so a tie goes to the stronger penalty.
            ranked = sorted(scores, key=lambda strength: metric.as_loss(scores[strength]))
            ranked += [scale * _UNSEARCHED, scale * float(_GRID[-1])]
            details["lambda_search"] = [{"lambda": x, "score": y} for x, y in scores.items()]
            if not scores:
                message = "No rows could be held out, so lambda is a default."
                warnings.append(Notice("not_cross_validated", message))
        else:
            ranked = [self.strength]
        for strength in ranked:
            [(weights, status)] = design.path(data, [terms_at(strength)])
            if weights.any():
                formula = weighted_sum(weights, data, finish_for(data, metric))
                method = self._describe(loss, strength)
                return Fitted(
                    formula, method, solver=status, warnings=tuple(warnings), details=details
                )
        message = "Every weight is zero. Lower «method.lambda», or remove the constraint."
        raise InputError("all_weights_zero", message, "method.lambda")

    def _terms(self, strength: float, width: int) -> Terms:
        """The penalty is on the full table of models by levels, however its weights are tied."""
        objective = self.objective.simplified()
        constraint, each = objective.constraint, strength * width
        if objective.penalty == "lp":
            return Terms(constraint, curved=CurvedPenalty(each, objective.p))
        if objective.penalty == "group" and self.by_level:
            return Terms(constraint, curved=CurvedPenalty(strength, width=width))
        if objective.penalty == "group":
            return Terms(constraint, l1=strength * np.sqrt(width))
        share = {"l1": 1.0, "l2": 0.0}.get(objective.penalty, objective.l1_ratio)
        return Terms(constraint, l1=each * share, l2=each * (1 - share))

    def _describe(self, loss: str, strength: float) -> dict[str, object]:
        objective = self.objective
        own_option = {"elastic_net": {"l1_ratio": objective.l1_ratio}, "lp": {"p": objective.p}}
        return {
            "name": "linear",
            "type": 2 if self.by_level else 1,
            "loss": loss,
            "penalty": objective.penalty,
            "constraint": objective.constraint,
            **own_option.get(objective.penalty, {}),
            "lambda": strength,
        }
