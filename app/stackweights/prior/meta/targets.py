"""The meta-features of a regression's target, and of simple learners that predict it."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from stackweights.core.dataset import Floats
from stackweights.prior.meta.encoding import standardised
from stackweights.prior.meta.names import Meta

_FOLDS = 3
_NEIGHBOURS = 5
_SMALLEST_ERROR = 1e-12


def from_targets(points: Floats, targets: Floats) -> Meta:
    """`points` is [rows, dimensions]."""
    meta = {"target_distinct_share": len(np.unique(targets)) / len(targets)}
    scaled = standardised(targets[:, None]).ravel()
    if len(scaled) == 0:
        return meta
    meta["target_skewness"] = float(abs(np.mean(scaled**3)))
    meta["target_kurtosis"] = float(np.mean(scaled**4) - 3)
    if points.shape[1] > 0 and len(scaled) >= _FOLDS * _NEIGHBOURS:
        meta |= _landmarks(points, scaled)
    return meta


def _landmarks(points: Floats, scaled: Floats) -> Meta:
    learners = {
        "linear": Ridge(),
        "neighbours": KNeighborsRegressor(_NEIGHBOURS, algorithm="brute"),
        "tree": DecisionTreeRegressor(min_samples_leaf=_NEIGHBOURS, random_state=0),
    }
    folds = KFold(_FOLDS, shuffle=True, random_state=0)
    errors = {}
    for name, learner in learners.items():
        residuals = cross_val_predict(learner, points, scaled, cv=folds) - scaled
        errors[name] = float(np.mean(residuals**2)) + _SMALLEST_ERROR
    gains = {
        f"{name}_gain": float(np.log(errors["linear"] / errors[name]) / 2)
        for name in ("neighbours", "tree")
    }
    return {f"{name}_r2": 1 - error for name, error in errors.items()} | gains
