"""The combiners that users would otherwise pick, each fitted on [n, M, N] probabilities."""

from collections.abc import Callable

import numpy as np

Predictor = Callable[[np.ndarray], np.ndarray]


def autogluon_weights(
    scores: np.ndarray, labels: np.ndarray, metric: str = "log_loss", rounds: int = 25
) -> np.ndarray:
    """[M] weights from AutoGluon's own `EnsembleSelection`, for labels 0 to N - 1."""
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < scores.shape[2]:
        # AutoGluon's metrics want a row of every class.
        scores = scores[:, :, present] + 1e-12
        scores /= scores.sum(axis=2, keepdims=True)
    binary = scores.shape[2] == 2
    problem_type = "binary" if binary else "multiclass"
    by_model = np.moveaxis(scores[:, :, 1] if binary else scores, 1, 0)
    selection = EnsembleSelection(rounds, problem_type, get_metric(metric, problem_type))
    return selection.fit([np.ascontiguousarray(model) for model in by_model], labels).weights_


def with_temperature(predict: Predictor, scores: np.ndarray, labels: np.ndarray) -> Predictor:
    """`predict` with the temperature that minimises its log loss on the fitting rows."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    def scaled(probabilities: np.ndarray, log_scale: float) -> np.ndarray:
        return log_softmax(np.exp(log_scale) * np.log(probabilities + 1e-6), axis=1)

    fitted, rows = predict(scores), np.arange(len(labels))
    best = minimize_scalar(
        lambda log_scale: -scaled(fitted, log_scale)[rows, labels].mean(),
        bounds=(np.log(0.2), np.log(5)),
        method="bounded",
    )
    return lambda new: np.exp(scaled(predict(new), best.x))


def logistic_stacking(scores: np.ndarray, labels: np.ndarray) -> Predictor:
    """The default final estimator of scikit-learn's `StackingClassifier`, on the same columns."""
    from sklearn.linear_model import LogisticRegression

    def columns(profiles: np.ndarray) -> np.ndarray:
        return profiles[:, :, 1] if profiles.shape[2] == 2 else profiles.reshape(len(profiles), -1)

    model = LogisticRegression(max_iter=1000).fit(columns(scores), labels)

    def predict(new: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(new), new.shape[2]))
        probabilities[:, model.classes_] = model.predict_proba(columns(new))
        return probabilities

    return predict
