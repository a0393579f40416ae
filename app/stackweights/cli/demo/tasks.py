"""The demo's data and models, all from scikit-learn."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import datasets, ensemble, linear_model, metrics, neighbors, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from stackweights.cli.console import progress_bar
from stackweights.core.dataset import Floats

FOLDS = 5


@dataclass(frozen=True)
class Task:
    title: str
    problem: str
    data: tuple[Floats, Floats]
    models: Mapping[str, Any]
    metrics: Mapping[str, Callable[[Floats, Floats], float]]


@dataclass(frozen=True)
class Trained:
    task: Task
    scores: dict[str, Floats]  # of rows that the model never saw
    labels: Floats
    test_scores: dict[str, Floats]  # the mean of the folds' models
    test_labels: Floats


def regression() -> Task:
    models = {
        "ridge": linear_model.RidgeCV(),
        "random_forest": ensemble.RandomForestRegressor(50, min_samples_leaf=3, random_state=0),
        "knn": neighbors.KNeighborsRegressor(10),
        "svm": svm.SVR(C=50),
    }
    scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    data = datasets.load_diabetes(return_X_y=True)
    return Task("The progress of diabetes", "regression", data, models, scorers)


def classification() -> Task:
    logistic = make_pipeline(StandardScaler(), linear_model.LogisticRegression(max_iter=500))
    models = {
        "logistic_regression": logistic,
        "random_forest": ensemble.RandomForestClassifier(random_state=0),
        "knn": neighbors.KNeighborsClassifier(),
        "lda": LinearDiscriminantAnalysis(),
        "naive_bayes": GaussianNB(),
        "decision_tree": tree.DecisionTreeClassifier(random_state=0),
    }
    scorers = {
        "accuracy": lambda labels, found: metrics.accuracy_score(labels, found.argmax(axis=1)),
        "log_loss": metrics.log_loss,
    }
    data = datasets.load_digits(return_X_y=True)
    return Task("Handwritten digits", "classification", data, models, scorers)


def train(task: Task) -> Trained:
    """On half of the rows. The other half is for testing."""
    has_classes = task.problem == "classification"
    strata = task.data[1] if has_classes else None
    features, test, labels, test_labels = train_test_split(
        *task.data, test_size=0.5, stratify=strata, random_state=0
    )
    splitter = (StratifiedKFold if has_classes else KFold)(FOLDS, shuffle=True, random_state=0)
    folds = list(splitter.split(features, labels))
    in_order = np.argsort(np.concatenate([rest for _, rest in folds]))
    scores, test_scores = {}, {}
    # On data this small, threads only get in the way of the service as it starts.
    with progress_bar() as progress, threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for done, (name, model) in enumerate(task.models.items()):
            progress(done / len(task.models), name)
            predict, held_out, tested = (
                model.predict_proba if has_classes else model.predict,
                [],
                [],
            )
            for seen, rest in folds:
                model.fit(features[seen], labels[seen])
                held_out.append(predict(features[rest]))
                tested.append(predict(test))
            scores[name], test_scores[name] = np.concatenate(held_out)[in_order], np.mean(tested, 0)
    return Trained(task, scores, labels, test_scores, test_labels)
