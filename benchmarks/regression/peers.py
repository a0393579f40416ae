"""The ways that users would otherwise combine numbers. Gaps get the mean of the row's others."""

import numpy as np

from benchmarks.regression.cases import Case


def autogluon_selection(
    scores: np.ndarray, labels: np.ndarray, metric: str, levels: list[float] | None = None
) -> np.ndarray:
    """[M] weights from AutoGluon's own `EnsembleSelection`, at its default of 25 rounds."""
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    problem = "quantile" if levels else "regression"
    scorer = get_metric("pinball_loss" if levels else metric, problem)
    selection = EnsembleSelection(25, problem, scorer, quantile_levels=levels)
    by_model = [np.ascontiguousarray(model) for model in np.moveaxis(scores, 1, 0)]
    return selection.fit(by_model, labels).weights_


def predict_with_peers(case: Case, metric: str) -> dict[str, np.ndarray]:
    """Each peer's predictions for the test rows."""
    from scipy.optimize import nnls
    from sklearn.linear_model import RidgeCV

    scores, new = _filled(case.scores), _filled(case.test_scores)
    weights = autogluon_selection(scores, case.labels, metric, case.fields.get("levels"))
    found = {
        "autogluon": np.tensordot(new, weights, (1, 0)),
        "mean": new.mean(axis=1),
        "median": np.nanmedian(case.test_scores, axis=1),
    }
    if scores.ndim == 2:
        # SuperLearner rescales its non-negative weights to sum to 1.
        weights = nnls(scores, case.labels)[0]
        found["nnls"] = new @ weights
        found["nnls_rescaled"] = new @ weights / weights.sum()
        found["ridge_cv"] = RidgeCV().fit(scores, case.labels).predict(new)
    return found


def measure(case: Case, metric: str, predictions: np.ndarray) -> float:
    """The test loss, computed apart from the library."""
    if metric == "pinball":
        errors, levels = case.test_labels[:, None] - predictions, np.array(case.fields["levels"])
        return float(np.maximum(levels * errors, (levels - 1) * errors).mean())
    errors = case.test_labels - predictions
    return float(np.sqrt(np.mean(errors**2)) if metric == "rmse" else np.abs(errors).mean())


def _filled(scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), np.nanmean(scores, axis=1, keepdims=True), scores)
