"""The meta-features that come from simple learners and from the geometry of the classes."""

import warnings

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from stackweights.core.dataset import Floats, Indices
from stackweights.prior.meta.names import COMPARED_LANDMARKS, Meta

_FOLDS = 3
_ENOUGH_SCORED = 600  # no further fold runs once so many rows are scored
_MOST_GEOMETRY_ROWS = 600
_MOST_FISHER_RATIO = 1e3  # a column that separates the classes perfectly has no finite ratio
_SHRINKAGE = 0.05  # of the linear discriminant's covariance


def from_learners(points: Floats, labels: Indices, n_columns: int) -> Meta:
    """`points` is [rows, dimensions], made of `n_columns` columns of the table."""
    with warnings.catch_warnings():
        # scikit-learn remarks on tables with nearly as many classes as rows.
        warnings.simplefilter("ignore", UserWarning)
        learned = _tree_structure(points, labels, n_columns) | _landmarks(points, labels)
    return learned | _fisher_ratio(points, labels) | _geometry(points, labels)


def _tree_structure(points: Floats, labels: Indices, n_columns: int) -> Meta:
    tree = DecisionTreeClassifier(random_state=0).fit(points, labels).tree_
    return {
        "tree_nodes": int(tree.node_count),
        "tree_leaves": int(tree.n_leaves),
        "tree_depth": int(tree.max_depth),
        "tree_nodes_per_feature": tree.node_count / n_columns,
        "tree_nodes_per_sample": tree.node_count / len(points),
    }


def _landmarks(points: Floats, labels: Indices) -> Meta:
    if len(labels) < 2 * _FOLDS:
        return {}
    learners = {
        "naive_bayes": GaussianNB(var_smoothing=1e-3),
        "nearest_neighbour": KNeighborsClassifier(1, algorithm="brute"),
        "stump": DecisionTreeClassifier(max_depth=1, random_state=0),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    # Dealing each class's rows out in turn stratifies the folds, however small a class is.
    dealt = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = np.argsort(dealt) % _FOLDS
    correct, scored = dict.fromkeys([*learners, "linear"], 0), 0
    for fold in range(_FOLDS):
        test = folds == fold
        known = points[~test], labels[~test]
        if scored >= _ENOUGH_SCORED or np.ptp(known[0], axis=0).max() == 0:
            continue
        guesses = {n: clone(one).fit(*known).predict(points[test]) for n, one in learners.items()}
        guesses["linear"] = _linear_discriminant(*known, points[test])
        for name, guess in guesses.items():
            correct[name] += int(np.sum(guess == labels[test]))
        scored += int(test.sum())
    accuracy = {name: count / scored for name, count in correct.items()}
    leads = {f"{name}_lead": accuracy[name] - accuracy["linear"] for name in COMPARED_LANDMARKS}
    return {f"{name}_accuracy": value for name, value in accuracy.items()} | leads


def _class_means(points: Floats, labels: Indices) -> tuple[Floats, Indices]:
    """[classes, dimensions] means and [classes] counts. Every class must have a row."""
    counts = np.bincount(labels)
    sums = np.zeros((len(counts), points.shape[1]))
    np.add.at(sums, labels, points)
    return sums / counts[:, None], counts


def _linear_discriminant(points: Floats, labels: Indices, new: Floats) -> Indices:
    """Unlike scikit-learn's, it accepts classes of one row and classes with no spread."""
    classes, positions = np.unique(labels, return_inverse=True)
    means, counts = _class_means(points, positions)
    within = points - means[positions]
    covariance = within.T @ within / len(points) + _SHRINKAGE * np.eye(points.shape[1])
    weights = np.linalg.solve(covariance, means.T)
    offsets = np.log(counts) - 0.5 * np.einsum("kd,dk->k", means, weights)
    guesses: Indices = classes[np.argmax(new @ weights + offsets, axis=1)]
    return guesses


def _fisher_ratio(points: Floats, labels: Indices) -> Meta:
    means, counts = _class_means(points, labels)
    between = counts @ (means - points.mean(axis=0)) ** 2
    within = ((points - means[labels]) ** 2).sum(axis=0)
    return {
        "fisher_ratio": float(np.max(between / np.maximum(within, between / _MOST_FISHER_RATIO)))
    }


def _geometry(points: Floats, labels: Indices) -> Meta:
    rows = np.random.default_rng(0).permutation(len(labels))[:_MOST_GEOMETRY_ROWS]
    distances, labels = squareform(pdist(points[rows])), labels[rows]
    # SciPy reads a distance of 0 as no edge; adding a constant leaves the tree as it is.
    first, second = minimum_spanning_tree(np.triu(distances + 1, 1)).nonzero()
    crossing = labels[first] != labels[second]
    meta = {"boundary_share": len(np.union1d(first[crossing], second[crossing])) / len(rows)}
    same = labels[:, None] == labels
    np.fill_diagonal(distances, np.inf)
    to_own = distances.min(axis=1, where=same, initial=np.inf)
    to_other = distances.min(axis=1, where=~same, initial=np.inf)
    both = np.isfinite(to_own + to_other)
    if to_other[both].sum() > 0:
        meta["neighbour_distance_ratio"] = float(to_own[both].sum() / to_other[both].sum())
    return meta
