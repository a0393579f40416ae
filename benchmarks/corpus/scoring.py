"""Cross-validated scores of each classifier on one data set."""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import discriminant_analysis, ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.corpus.catalog import Source

MOST_ROWS = 4_000
MOST_CELLS = 200_000  # rows × features
SMALLEST_CLASS = 6
FOLDS = 4
ENOUGH_SCORED = 750  # no further fold runs once so many rows are scored
SMALLEST_PROBABILITY = 1e-3  # in the log loss, so that one sure mistake does not decide it


def learners() -> dict[str, object]:
    """Each library's defaults, with fewer bins and rounds where the defaults are slow."""

    def calibrated(learner: object) -> CalibratedClassifierCV:
        return CalibratedClassifierCV(learner, method="temperature", cv=2, ensemble=False)

    seeded = {"random_state": 0}
    return {
        "svm_rbf": calibrated(SVC()),
        "random_forest": ensemble.RandomForestClassifier(**seeded),
        "adaboost": ensemble.AdaBoostClassifier(**seeded),
        "decision_tree": DecisionTreeClassifier(**seeded),
        "logistic_regression": LogisticRegression(max_iter=200),
        "extra_trees": ensemble.ExtraTreesClassifier(**seeded),
        "bagging": ensemble.BaggingClassifier(**seeded),
        "gradient_boosting": ensemble.HistGradientBoostingClassifier(
            max_iter=50, max_depth=3, learning_rate=0.2, max_bins=32, **seeded
        ),
        "xgboost": XGBClassifier(max_bin=32, n_jobs=1, **seeded),
        "lightgbm": LGBMClassifier(max_bin=32, n_jobs=1, verbose=-1, **seeded),
        "catboost": CatBoostClassifier(
            iterations=150,
            learning_rate=0.12,
            border_count=32,
            rsm=0.5,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
            **seeded,
        ),
        "mlp": MLPClassifier(learning_rate_init=0.003, alpha=0.01, max_iter=100, **seeded),
        "knn": KNeighborsClassifier(),
        "naive_bayes": GaussianNB(var_smoothing=1e-3),
        "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
        "qda": discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
        "svm_linear": calibrated(LinearSVC(max_iter=200, **seeded)),
        "ridge": calibrated(RidgeClassifier()),
    }


def load_sample(source: Source) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that a task is made of: its scores and its meta-features both describe these."""
    table = pd.read_csv(source.path, keep_default_na=False, na_values=[""])
    labels = table.pop("target").astype(str).to_numpy()
    rows = _in_large_classes(np.arange(len(table)), labels)
    most = min(MOST_ROWS, MOST_CELLS // table.shape[1])
    if len(rows) > most:
        rows, _ = train_test_split(rows, train_size=most, stratify=labels[rows], random_state=0)
        rows = _in_large_classes(np.sort(rows), labels)
    return table.iloc[rows].reset_index(drop=True), np.unique(labels[rows], return_inverse=True)[1]


def _in_large_classes(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    _, positions, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
    return rows[counts[positions] >= SMALLEST_CLASS]


def _encoder(table: pd.DataFrame) -> object:
    numeric = table.select_dtypes("number").columns
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=12, sparse_output=False)
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
        (one_hot, table.columns.difference(numeric)),
    )


def encoded_folds(
    table: pd.DataFrame, labels: np.ndarray, splitter: type[BaseCrossValidator]
) -> list[tuple[np.ndarray, ...]]:
    """Each fold's training features and labels, then its test features and labels."""
    folds, scored = [], 0
    for train, test in splitter(FOLDS, shuffle=True, random_state=0).split(table, labels):
        encoder = _encoder(table)
        fitted = encoder.fit_transform(table.iloc[train])
        folds.append((fitted, labels[train], encoder.transform(table.iloc[test]), labels[test]))
        scored += len(test)
        if scored >= ENOUGH_SCORED:
            break
    return folds


def score(source: Source) -> dict[str, dict[str, float]]:
    """From metric to algorithm to score. An algorithm that fails on the set has no score."""
    folds = encoded_folds(*load_sample(source), StratifiedKFold)
    truth = np.concatenate([fold[3] for fold in folds])
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for name, learner in learners().items():
        try:
            with warnings.catch_warnings(action="ignore"):
                parts = [clone(learner).fit(x, y).predict_proba(new) for x, y, new, _ in folds]
        except (ValueError, np.linalg.LinAlgError) as error:
            print(f"{source.name}: {name} failed: {error}", flush=True)
            continue
        probabilities = np.concatenate(parts).astype(float)
        if np.isfinite(probabilities).all():
            of_truth = probabilities[np.arange(len(truth)), truth].clip(SMALLEST_PROBABILITY)
            scores["accuracy"][name] = float(np.mean(probabilities.argmax(axis=1) == truth))
            scores["log_loss"][name] = float(-np.log(of_truth).mean())
            if probabilities.shape[1] == 2:
                # By fold, since two folds' models need not put their scores on one scale.
                areas = [roc_auc_score(f[3], p[:, 1]) for f, p in zip(folds, parts, strict=True)]
                scores["roc_auc"][name] = float(np.mean(areas))
    return scores
