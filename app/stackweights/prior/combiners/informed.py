"""`auto` on few rows, blended with the combiner that past tasks would make of the same evidence."""

from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.blend import BlendFormula
from stackweights.formulas.values.guarded import GuardedPool
from stackweights.methods.method import FitContext, Fitted, Method
from stackweights.prior.combiners.of_classes import inform_blend
from stackweights.prior.combiners.of_numbers import inform_pool

# Between these counts of rows the prior fades out. Many rows of uneven weight are not few rows.
_FADING = (120, 200)
_MOST_MODELS = 128
_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Informed:
    method: Method

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        fitted = self.method.fit(data, context)
        own, most = fitted.formula, _most_share(data)
        # A blend of votes and gaps, a subclass, has models of the voters that the prior lacks.
        if most and type(own) is BlendFormula:
            return _with(fitted, *inform_blend(own, fitted.filling, data, context.strengths, most))
        if most and type(own) is GuardedPool and context.metric.name in ("rmse", "mse", "r2"):
            return _with(fitted, *inform_pool(own, data, context.strengths, most))
        return fitted


def _most_share(data: Dataset) -> float:
    """0 for data unlike that of training. Unlabelled rows tell `auto` more than they tell it."""
    is_small = data.n_models <= _MOST_MODELS and 0 < data.scores.size <= _MOST_CELLS
    has_scores = data.present is None or data.present.any()
    if not (is_small and has_scores) or data.unlabelled or np.ptp(data.labels) == 0:
        return 0.0
    return float(np.interp(data.n_rows, _FADING, (1, 0)))


def _with(fitted: Fitted, formula: BlendFormula | GuardedPool, share: float) -> Fitted:
    stated = {"prior_share": round(share, 3)} if share else {}
    return replace(fitted, formula=formula, method={**fitted.method, **stated})
