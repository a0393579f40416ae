"""The base classifiers of Erdogan and Sen's two scenarios. The paper does not name its own."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.papers.cache import Arrays, cached

SETS = {"opd": "optdigits", "sat": "satimage", "seg": "segmentation"}
FOLDS = 5


def base_scores(data: Path, cache: Path, scenario: str, name: str, repeat: int) -> Arrays:
    """Out-of-fold `scores` [n, M, N], and `test_scores` from models trained on all the rows.

    The official split is fixed: `repeat` changes the folds, the subsets and the models' seeds.
    """
    path = cache / "erdogan_sen" / "learners" / f"{scenario}-{name}-{repeat}.npz"
    return cached(path, lambda: _train_and_score(data, scenario, name, repeat))


def _train_and_score(data: Path, scenario: str, name: str, seed: int) -> Arrays:
    train, test = (
        pd.read_csv(data / "splits" / f"{SETS[name]}_{part}.csv.gz") for part in ("train", "test")
    )
    classes, y = np.unique(train.pop("target"), return_inverse=True)
    test_labels = np.searchsorted(classes, test.pop("target"))
    # Two test rows of the segmentation file are cut short.
    x, test_x = train.to_numpy(float), test.fillna(train.median()).to_numpy(float)

    def score(rows: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        scaler = StandardScaler().fit(x[rows])
        models = SCENARIOS[scenario](scaler.transform(x[rows]), y[rows], seed)
        return np.stack([model.predict_proba(scaler.transform(unseen)) for model in models], 1)

    test_scores = score(np.arange(len(y)), test_x)
    scores, folds = np.empty((len(y), *test_scores.shape[1:])), np.empty_like(y)
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for fold, (inside, outside) in enumerate(splitter.split(x, y)):
        scores[outside], folds[outside] = score(inside, x[outside]), fold
    return {
        "scores": scores,
        "labels": y,
        "folds": folds,
        "test_scores": test_scores,
        "test_labels": test_labels,
    }


def _class_experts(x: np.ndarray, y: np.ndarray, seed: int) -> list[BaseEstimator]:
    """One forest per class, trained on all its rows and on slightly fewer of all the others."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(y == k) for k in np.unique(y)]
    experts = []
    for own in members:
        each = (len(own) - 1) // (len(members) - 1)
        rows = np.concatenate([m if m is own else rng.permutation(m)[:each] for m in members])
        forest = RandomForestClassifier(50, random_state=rng.integers(2**31))
        experts.append(forest.fit(x[rows], y[rows]))
    return experts


def _six_kinds(x: np.ndarray, y: np.ndarray, seed: int) -> list[BaseEstimator]:
    models = [
        LinearDiscriminantAnalysis(),
        GaussianNB(var_smoothing=1e-3),
        KNeighborsClassifier(),
        DecisionTreeClassifier(min_samples_leaf=2, random_state=seed),
        LogisticRegression(max_iter=1000),
        CalibratedClassifierCV(SVC(C=10), cv=3, ensemble=False),
    ]
    return [model.fit(x, y) for model in models]


SCENARIOS = {"experts": _class_experts, "kinds": _six_kinds}
