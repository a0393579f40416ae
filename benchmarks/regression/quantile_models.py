"""Seven cheap quantile models, and their predictions for rows that they did not see."""

from collections.abc import Iterator
from typing import Any

import numpy as np

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_ROWS = 1_000  # of each half
_FOLDS = 3


def train_quantile_models(table: Any) -> tuple[np.ndarray, ...]:
    """Out-of-fold scores and labels of one half, then the fold models' mean on the other."""
    import pandas as pd

    table = table.sample(min(len(table), 2 * _MOST_ROWS), random_state=0)
    labels = table.pop("target").to_numpy(float)
    features = pd.get_dummies(table).astype(float)
    features = ((features - features.mean()) / features.std()).fillna(0).to_numpy()
    half = len(labels) // 2
    scores = np.zeros((len(labels), 7, len(LEVELS)))
    for fold in range(_FOLDS):
        rows = np.arange(len(labels))
        seen = (rows < half) & (rows % _FOLDS != fold)
        found = np.stack(list(_predict(features[seen], labels[seen], features[~seen])), axis=1)
        scores[~seen] += np.sort(found) / np.where(rows[~seen] < half, 1, _FOLDS)[:, None, None]
    return scores[:half], labels[:half], scores[half:], labels[half:]


def _predict(features: np.ndarray, labels: np.ndarray, new: np.ndarray) -> Iterator[np.ndarray]:
    """[rows, levels] from each model."""
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.neighbors import NearestNeighbors

    def boosted(**options: Any) -> Any:
        settings = {"n_estimators": 60, "num_leaves": 12, "min_child_samples": 10, "n_jobs": 1}
        return LGBMRegressor(**settings, **options, verbose=-1).fit(features, labels)

    yield np.column_stack([boosted(objective="quantile", alpha=a).predict(new) for a in LEVELS])
    for model in (boosted(), RidgeCV(np.logspace(-2, 3, 6)).fit(features, labels)):
        yield model.predict(new)[:, None] + np.quantile(labels - model.predict(features), LEVELS)
    for kind, leaf in ((RandomForestRegressor, 5), (ExtraTreesRegressor, 3)):
        forest = kind(25, min_samples_leaf=leaf, max_features=0.5, random_state=0)
        yield _forest_quantiles(forest.fit(features, labels), features, labels, new)
    nearest = NearestNeighbors(n_neighbors=40).fit(features).kneighbors(new)[1]
    for count in (10, 40):
        yield np.quantile(labels[nearest[:, :count]], LEVELS, axis=1).T


def _forest_quantiles(
    forest: Any, features: np.ndarray, labels: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Meinshausen's quantile regression forest."""
    order = np.argsort(labels)
    weights = np.zeros((len(new), len(labels)))
    for own, asked in zip(forest.apply(features[order]).T, forest.apply(new).T, strict=True):
        weights += (asked[:, None] == own) / np.bincount(own)[own]
    shares = weights.cumsum(axis=1) / len(forest)
    return np.column_stack([labels[order][(shares >= level).argmax(axis=1)] for level in LEVELS])
