"""`ensemsp` for numbers: the best weighted mean, leaning toward known orderings of the models.

It minimises `loss + λ₂ · L · mean(Q · max(0, w_worse − w_better))` on the simplex, where `L` is
the best model's loss.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.methods.ensemsp import applicable, by_position, describe_orderings
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.values.basics import finish_for, weighted_sum
from stackweights.methods.values.search import Design, read_loss, search, settle_loss
from stackweights.solvers.values.losses import Terms
from stackweights.solvers.values.program import Kinks

_GRID = (100.0, 10.0, 1.0, 0.3, 0.1, 0.03, 0.0)
_UNSEARCHED = 1.0
_SAME_WEIGHT = 1e-6


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method", ("lambda1", "lambda2", "loss"))
    if "lambda1" in fields:
        fields.refuse("lambda1", "It sets a margin between classes, and numbers have none.")
    return EnsemSP(read_loss(fields), fields.number("lambda2", None, minimum=0, maximum=1e9))


@dataclass(frozen=True)
class EnsemSP:
    loss: str | None = None
    lambda2: float | None = None  # None to cross-validate it

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        design, metric = Design(settle_loss(self.loss, data, context)), context.metric
        used = applicable(context.orderings, data.models)
        orderings, scale = by_position(used, data.models), design.best_own_loss(data)
        better, worse = np.eye(data.n_models)[orderings.pairs.T]
        sizes = scale * orderings.reliabilities / max(1, len(used))

        def terms_at(strength: float) -> Terms:
            hinges = Kinks.at_zero(better - worse, 1.0, strength * sizes) if strength else None
            return Terms("simplex", hinges=hinges)

        strength = self.lambda2 or 0.0
        if self.lambda2 is None and used:
            scores = search(design, terms_at, _GRID, data, context)
            strength = min(scores, key=lambda x: metric.as_loss(scores[x]), default=_UNSEARCHED)
        [(weights, status)] = design.path(data, [terms_at(strength)])
        message = "No ordering applies to these models, so the weights are free. Give «orderings»."
        return Fitted(
            weighted_sum(weights, data, finish_for(data, metric)),
            {"name": "ensemsp", "loss": design.loss, "lambda2": strength},
            solver=status,
            warnings=() if used or self.lambda2 == 0 else (Notice("no_orderings", message),),
            details={
                "orderings": describe_orderings(used, orderings.shortfalls(weights) - _SAME_WEIGHT)
            },
        )
