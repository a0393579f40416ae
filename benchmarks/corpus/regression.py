"""Cross-validated scores of each regressor on one data set."""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model, metrics
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from benchmarks.corpus.catalog import Source
from benchmarks.corpus.scoring import MOST_CELLS, MOST_ROWS, encoded_folds


def learners() -> dict[str, object]:
    """As the classifiers are set up. The forests try a third of the columns, as Breiman's do."""
    seeded = {"random_state": 0}
    return {
        "svm_rbf": SVR(),
        "random_forest": ensemble.RandomForestRegressor(max_features=1 / 3, **seeded),
        "adaboost": ensemble.AdaBoostRegressor(**seeded),
        "decision_tree": DecisionTreeRegressor(**seeded),
        "linear_regression": linear_model.LinearRegression(),
        "extra_trees": ensemble.ExtraTreesRegressor(max_features=1 / 3, **seeded),
        "bagging": ensemble.BaggingRegressor(**seeded),
        "gradient_boosting": ensemble.HistGradientBoostingRegressor(
            max_iter=50, max_depth=3, learning_rate=0.2, **seeded
        ),
        "xgboost": XGBRegressor(n_jobs=1, **seeded),
        "lightgbm": LGBMRegressor(n_jobs=1, verbose=-1, **seeded),
        "catboost": CatBoostRegressor(
            iterations=150,
            learning_rate=0.12,
            rsm=0.5,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
            **seeded,
        ),
        "mlp": MLPRegressor(learning_rate_init=0.003, alpha=0.01, max_iter=100, **seeded),
        "knn": KNeighborsRegressor(),
        "svm_linear": LinearSVR(max_iter=200, **seeded),
        "ridge": linear_model.RidgeCV(),
        "lasso": linear_model.LassoCV(alphas=20, cv=3),
        "elastic_net": linear_model.ElasticNetCV(alphas=20, cv=3),
    }


def load_sample(source: Source) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(source.path, keep_default_na=False, na_values=[""])
    most = min(MOST_ROWS, MOST_CELLS // (table.shape[1] - 1), len(table))
    table = table.sample(most, random_state=0).sort_index().reset_index(drop=True)
    labels = table.pop("target").to_numpy(float)
    return table, labels


def score(source: Source) -> dict[str, dict[str, float]]:
    """From metric to algorithm to score. Errors are in standard deviations of the target."""
    table, labels = load_sample(source)
    folds = encoded_folds(table, labels / labels.std(), KFold)
    truth = np.concatenate([fold[3] for fold in folds])
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for name, learner in learners().items():
        scaled = TransformedTargetRegressor(learner, transformer=StandardScaler())
        with warnings.catch_warnings(action="ignore"):
            parts = [clone(scaled).fit(x, y).predict(new) for x, y, new, _ in folds]
        predictions = np.concatenate(parts).astype(float)
        scores["rmse"][name] = float(metrics.root_mean_squared_error(truth, predictions))
        scores["mae"][name] = float(metrics.mean_absolute_error(truth, predictions))
        scores["r2"][name] = float(metrics.r2_score(truth, predictions))
    return scores
