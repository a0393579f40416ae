"""Wu's five base learners, tuned on a training part and scored on validation and test parts."""

from pathlib import Path

import numpy as np
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.papers.cache import Arrays, cached
from benchmarks.papers.wu_sets import load_set

MODELS = ("svm_rbf", "random_forest", "adaboost", "decision_tree", "logistic_regression")
TUNING = StratifiedKFold(3)

# The paper's grids. CART's cost-complexity pruning stands in for C4.5's confidence threshold.
SVM_C = (0.1, 1, 5, 10, 100)
SVM_GAMMA = (0.01, 0.1, 1, 5, 10)
FOREST_TREES = (10, 20, 50, 100, 200, 500)
BOOSTING_ROUNDS = (10, 20, 50, 100, 200)
TREE_PRUNING = (0.0, 0.005, 0.01, 0.02, 0.04)


def base_scores(data: Path, cache: Path, name: str, repeat: int, noise: float = 0.0) -> Arrays:
    """The learners' output on one split, after `noise` of the training labels were flipped.

    `scores` and `test_scores` are [n, 5, 2]; `labels` and `test_labels` are never flipped.
    `rows` are the validation rows of the set.
    """
    path = cache / "wu" / "learners" / f"{name}-{repeat}-{noise:.1f}.npz"
    return cached(path, lambda: _train_and_score(*load_set(data, name), repeat, noise))


def flip(labels: np.ndarray, share: float, seed: object) -> np.ndarray:
    """Flip exactly `share` of the labels. With one seed, a larger share includes a smaller."""
    chosen = np.random.default_rng(seed).permutation(len(labels))[: round(share * len(labels))]
    flipped = labels.copy()
    flipped[chosen] = 1 - flipped[chosen]
    return flipped


@config_context(assume_finite=True, skip_parameter_validation=True)  # a large share of small fits
def _train_and_score(features: np.ndarray, labels: np.ndarray, seed: int, noise: float) -> Arrays:
    train, rest = train_test_split(
        np.arange(len(labels)), train_size=1 / 3, stratify=labels, random_state=seed
    )
    validation, test = train_test_split(
        rest, train_size=0.5, stratify=labels[rest], random_state=seed
    )
    scaled = MinMaxScaler().fit(features[train]).transform(features)
    x, y = scaled[train], flip(labels[train], noise, (seed, 0))
    learners = [fit(x, y, seed) for fit in (_svm, _forest, _boosting, _tree, _logistic)]
    scores = np.stack([learner.predict_proba(scaled) for learner in learners], axis=1)
    return {
        "rows": validation,
        "scores": scores[validation],
        "labels": labels[validation],
        "test_scores": scores[test],
        "test_labels": labels[test],
    }


def _svm(x: np.ndarray, y: np.ndarray, seed: int) -> CalibratedClassifierCV:
    distances = euclidean_distances(x, squared=True)
    correct = np.zeros((len(SVM_GAMMA), len(SVM_C)))
    for train, test in TUNING.split(x, y):
        for i, gamma in enumerate(SVM_GAMMA):
            kernel = np.exp(-gamma * distances[:, train])
            for j, c in enumerate(SVM_C):
                svm = SVC(C=c, kernel="precomputed").fit(kernel[train], y[train])
                correct[i, j] += np.sum(svm.predict(kernel[test]) == y[test])
    i, j = np.unravel_index(correct.argmax(), correct.shape)
    return CalibratedClassifierCV(SVC(C=SVM_C[j], gamma=SVM_GAMMA[i]), ensemble=False).fit(x, y)


def _forest(x: np.ndarray, y: np.ndarray, seed: int) -> RandomForestClassifier:
    """Choose the number of trees out of bag: one forest then serves the whole grid."""
    forest = RandomForestClassifier(max(FOREST_TREES), random_state=seed).fit(x, y)
    x32 = np.ascontiguousarray(x, dtype=np.float32)
    votes = np.array([tree.predict(x32, check_input=False) for tree in forest]) * 2 - 1
    for vote, in_bag in zip(votes, forest.estimators_samples_, strict=True):
        vote[in_bag] = 0
    correct = [np.sum((votes[:size].sum(axis=0) > 0) == y) for size in FOREST_TREES]
    forest.estimators_ = forest.estimators_[: FOREST_TREES[np.argmax(correct)]]
    return forest.set_params(n_estimators=len(forest.estimators_))


def _boosting(x: np.ndarray, y: np.ndarray, seed: int) -> AdaBoostClassifier:
    """Choose the number of rounds on one fold only: this learner costs as much as all the rest."""
    train, test = next(TUNING.split(x, y))
    model = AdaBoostClassifier(n_estimators=max(BOOSTING_ROUNDS), random_state=seed)
    stages = list(model.fit(x[train], y[train]).staged_predict(x[test]))
    # Boosting stops early once it is perfect.
    correct = [np.sum(stages[:size][-1] == y[test]) for size in BOOSTING_ROUNDS]
    return model.set_params(n_estimators=BOOSTING_ROUNDS[np.argmax(correct)]).fit(x, y)


def _tree(x: np.ndarray, y: np.ndarray, seed: int) -> GridSearchCV:
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed)
    return GridSearchCV(tree, {"ccp_alpha": TREE_PRUNING}, cv=TUNING).fit(x, y)


def _logistic(x: np.ndarray, y: np.ndarray, seed: int) -> LogisticRegression:
    # MATLAB's default has no penalty. A slight one keeps separable sets solvable.
    return LogisticRegression(C=100, max_iter=2000).fit(x, y)
