"""Seven cheap models' out-of-fold and test probabilities on a multilabel set."""

import warnings
from typing import Any

import numpy as np

_MOST_ROWS = 1_600
_FOLDS = 5


def train_multilabel_models(table: Any) -> tuple[np.ndarray, ...]:
    """Scores, labels, test scores (the mean of the fold models) and test labels."""
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    table = table.sample(frac=1, random_state=0)[:_MOST_ROWS]
    is_label = table.columns.str.startswith("label:")
    features = pd.get_dummies(table.loc[:, ~is_label]).astype(float)
    features = StandardScaler().fit_transform(features.fillna(features.median()))
    labels, half = table.loc[:, is_label].to_numpy(int), len(table) // 2
    folds = np.arange(half) % _FOLDS
    scores, tested = np.empty((half, 7, labels.shape[1])), []
    for fold in range(_FOLDS):
        train, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        with warnings.catch_warnings(action="ignore"):
            found = _predict(
                features[train], labels[train], np.vstack([features[held], features[half:]])
            )
        scores[held] = found[: len(held)]
        tested.append(found[len(held) :])
    return scores, labels[:half], np.mean(tested, axis=0), labels[half:]


def _predict(features: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.naive_bayes import BernoulliNB
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.neural_network import MLPClassifier

    # A regressor of zeros and ones gives every label's probability from one fit.
    regressors = (
        RandomForestRegressor(50, max_features="sqrt", random_state=0),
        ExtraTreesRegressor(50, max_features="sqrt", min_samples_leaf=2, random_state=0),
        KNeighborsRegressor(15),
    )
    boosting = LGBMClassifier(
        num_leaves=8, n_estimators=50, max_bin=15, colsample_bytree=0.3, n_jobs=1, verbose=-1
    )
    classifiers = (
        OneVsRestClassifier(LogisticRegression(C=0.05, tol=1e-3)),
        OneVsRestClassifier(BernoulliNB()),
        OneVsRestClassifier(boosting),
        MLPClassifier((64,), alpha=0.5, max_iter=60, learning_rate_init=3e-3, random_state=0),
    )
    found = [model.fit(features, labels).predict(new) for model in regressors]
    found += [model.fit(features, labels).predict_proba(new) for model in classifiers]
    return np.stack(found, axis=1)
