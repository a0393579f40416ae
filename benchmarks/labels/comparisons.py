"""For each comparison: its sets, and the test figures of this library and of the peer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.labels import cases, peers
from benchmarks.regression.cases import Case

Figures = dict[str, float]

COVERAGE = 0.9
_COSTS_OF_A_MISS = (5, 20)


@dataclass(frozen=True)
class Comparison:
    load: Callable[[Path, Path], list[Case]]  # from the folders of the data and the cache
    ours: Callable[[Case], Figures]
    theirs: Callable[[Case], Figures]
    by_ratio: tuple[str, ...] = ()  # the other figures are compared by their means


def _fit(case: Case, **options: object) -> stackweights.Combiner:
    options = {"evaluate": False, **case.fields, **options}
    return stackweights.fit(case.scores, case.labels, **options).combiner


def _our_kappa(case: Case) -> Figures:
    found = peers.kappa(case.test_labels, _fit(case, problem="ordinal").predict(case.test_scores))
    return {"QWK, peer selected for qwk": found, "QWK, peer selected for rmse": found}


def _their_kappa(case: Case) -> Figures:
    return {
        f"QWK, peer selected for {metric}": peers.kappa(
            case.test_labels,
            peers.selection_with_cuts(case.scores, case.labels, case.test_scores, metric),
        )
        for metric in ("qwk", "rmse")
    }


def _log_loss(case: Case, probabilities: np.ndarray) -> Figures:
    of_outcome = np.where(case.test_labels, probabilities, 1 - probabilities)
    return {"log loss": float(-np.log(np.maximum(of_outcome, 1e-15)).mean())}


def _costs(case: Case, decide: Callable[[np.ndarray], np.ndarray]) -> Figures:
    """Missing the rarer class costs more. One more false alarm keeps a ratio finite."""
    rarer, found = np.bincount(case.labels).argmin(), {}
    for miss in _COSTS_OF_A_MISS:
        matrix = 1.0 - np.eye(2)
        matrix[rarer] *= miss
        total = matrix[case.test_labels, decide(matrix)].sum()
        found[f"cost at 1:{miss}"] = float((total + 1) / len(case.test_labels))
    return found


def _our_costs(case: Case) -> Figures:
    def decide(matrix: np.ndarray) -> np.ndarray:
        return _fit(case, metric={"name": "cost", "matrix": matrix}).predict(case.test_scores)

    return _costs(case, decide)


def _their_costs(case: Case) -> Figures:
    probabilities = peers.selection_for_classes(case.scores, case.labels) @ case.test_scores
    return _costs(case, lambda matrix: (probabilities @ matrix).argmin(axis=1))


def _covering(case: Case, found: np.ndarray) -> Figures:
    """From [m, 2] intervals or [m, N] sets."""
    labels = case.test_labels
    if found.dtype == bool:
        are_in, sizes = found[np.arange(len(labels)), labels], found.sum(axis=1)
    else:
        are_in, sizes = (found[:, 0] <= labels) & (labels <= found[:, 1]), np.ptp(found, axis=1)
    return {"coverage": float(are_in.mean()), "width": float(sizes.mean())}


def _our_covering(case: Case) -> Figures:
    if case.scores.ndim == 2:
        combiner = _fit(case, problem="regression", evaluate=True)
        return _covering(
            case, np.column_stack(combiner.predict_interval(case.test_scores, COVERAGE))
        )
    combiner = _fit(case, evaluate=True)
    sets = combiner.predict_sets(case.test_scores, COVERAGE)
    return _covering(case, np.array([[k in one for k in combiner.classes] for one in sets]))


def _their_covering(case: Case) -> Figures:
    return _covering(
        case, peers.split_conformal(case.scores, case.labels, case.test_scores, COVERAGE)
    )


COMPARISONS = {
    "ordinal_pools": Comparison(
        lambda data, _: cases.pools(data, "ordinal"), _our_kappa, _their_kappa
    ),
    "graded_sets": Comparison(
        lambda data, _: cases.graded_profiles(data), _our_kappa, _their_kappa
    ),
    "multilabel": Comparison(
        lambda data, cache: cases.multilabel_sets(data, cache) + cases.pools(data, "multilabel"),
        lambda case: _log_loss(case, _fit(case).predict_proba(case.test_scores)),
        lambda case: _log_loss(
            case, peers.selection_by_label(case.scores, case.labels, case.test_scores)
        ),
        ("log loss",),
    ),
    "cost": Comparison(
        lambda data, _: [case for case in cases.profiles(data) if case.scores.shape[2] == 2],
        _our_costs,
        _their_costs,
        tuple(f"cost at 1:{miss}" for miss in _COSTS_OF_A_MISS),
    ),
    "intervals": Comparison(
        lambda data, _: cases.profiles(data, "regression_profiles"),
        _our_covering,
        _their_covering,
        ("width",),
    ),
    "sets": Comparison(
        lambda data, _: cases.profiles(data), _our_covering, _their_covering, ("width",)
    ),
}
