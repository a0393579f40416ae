"""Inverses of a Hessian in the free weights: exact, or from rows sampled by their curvature."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.linear.margins import Margins
from stackweights.solvers.linear.rows import Rows
from stackweights.solvers.linear.tying import Untied, flatten

Preconditioner = Callable[[Floats], Floats]

_MOST_CELLS = 50_000_000
_FEW_WEIGHTS = 48
_MOST_FACTORED = 2_000


def cost_in_passes(margins: Margins, curvatures: Floats) -> float:
    """Roughly how many products with the Hessian take as long as building a preconditioner."""
    if margins.is_dense or _has_few_curved(margins, curvatures):
        n_rows = min(_sample_size(margins.n_free), int(np.count_nonzero(curvatures)))
        order = min(n_rows, margins.n_free)
        columns = n_rows + margins.n_free if margins.is_dense else 2 * order
        return float(columns * order**2 / (20 * margins.scores.size * margins.n_places + 1e6))
    width = margins.n_free // margins.n_places
    if margins.n_free * width > _MOST_CELLS:
        return np.inf
    return float(3 + (4 if margins.rough else 2) * width**2 / margins.n_samples)


def precondition(margins: Margins, curvatures: Floats, ridge: float) -> Preconditioner:
    if not (margins.is_dense or _has_few_curved(margins, curvatures)):
        return _class_by_class(margins, curvatures, ridge)
    places, weights = _sample(curvatures, _sample_size(margins.n_free))
    return exact_inverse(margins.rows(places), weights, ridge, margins.n_free)


def exact_inverse(rows: Rows, curvatures: Floats, ridge: float, n_free: int) -> Preconditioner:
    """Solves with `ridge·I + Xᵀ diag(curvatures) X`, on whichever side of `X` is smaller."""
    if not len(curvatures):
        return lambda vector: vector / ridge
    if len(curvatures) < n_free and n_free > _FEW_WEIGHTS:
        products = rows.products()
        # The side of the rows subtracts nearly equal numbers once the ridge is tiny beside them.
        if n_free > _MOST_FACTORED or (products.diagonal() * curvatures).max() < 1e12 * ridge:
            solve = _factorise(products, ridge / np.maximum(curvatures, 1e-100))
            return lambda vector: (vector - rows.combine(solve(rows.apply(vector)))) / ridge
    return _factorise(rows.gram(curvatures), ridge)


def _factorise(gram: Floats, ridge: Floats | float) -> Preconditioner:
    """Solves with `gram + diag(ridge)`, whose diagonal grows if rounding leaves it indefinite."""
    diagonal = gram.diagonal() + ridge
    for growth in (0.0, 1e-14, 1e-11, 1e-6):
        gram.flat[:: len(gram) + 1] = diagonal * (1 + growth)
        factor, failed = lapack.dpotrf(gram.T, lower=1, clean=0)
        if not failed:
            return lambda vector: lapack.dpotrs(factor, vector, lower=1)[0]
    return lambda vector: vector / diagonal


def _has_few_curved(margins: Margins, curvatures: Floats) -> bool:
    """As the squared hinge has on data that it nearly separates."""
    return bool(np.count_nonzero(curvatures) <= min(_MOST_FACTORED, _sample_size(margins.n_free)))


def _class_by_class(margins: Margins, curvatures: Floats, ridge: float) -> Preconditioner:
    """For types 2 and 3: the diagonal block of each class's weights."""
    n_classes, scores = margins.n_places, margins.scores
    is_untied, width = isinstance(margins.tying, Untied), margins.n_free // n_classes
    by_class = _class_curvatures(margins, curvatures)
    inverses = np.empty((n_classes, width, width))
    for k in range(n_classes):
        samples, weights = _sample(by_class[k], max(4 * width, 300))
        inputs = flatten(scores).take(samples, axis=0) if is_untied else scores[samples, :, k]
        inputs *= np.sqrt(weights)[:, None]
        inverses[k] = _invert(inputs.T @ inputs, ridge)

    def apply(blocks: Floats) -> Floats:
        return inverses @ blocks.reshape(n_classes, width, 1)

    return _centred(apply, n_classes, ridge) if is_untied else lambda vector: apply(vector).ravel()


def by_consensus(margins: Margins, curvatures: Floats, ridge: float) -> Preconditioner:
    """For type 3, nearly free: models mostly agree, so the weights' mean over models bends most."""
    n_classes, energy = margins.n_places, margins.consensus_energy
    by_class = _class_curvatures(margins, curvatures).astype(energy.dtype)
    along, across = 1 / ((by_class @ energy)[:, :, None].astype(np.float64) + ridge)

    def apply(blocks: Floats) -> Floats:
        blocks = blocks.reshape(n_classes, -1, n_classes)
        return np.asarray(across * blocks + (along - across) * blocks.mean(axis=1, keepdims=True))

    return _centred(apply, n_classes, ridge)


def _class_curvatures(margins: Margins, curvatures: Floats) -> Floats:
    """[N, n] the curvature in each class's score."""
    by_class = curvatures.reshape(margins.n_places, -1).copy()
    by_class[margins.labels, np.arange(margins.n_samples)] = by_class.sum(axis=0)
    return by_class


def _centred(inverse: Preconditioner, n_classes: int, ridge: float) -> Preconditioner:
    """Adding the same weights to every class changes no margin, so there only the ridge bends."""

    def apply(vector: Floats) -> Floats:
        blocks = vector.reshape(n_classes, -1)
        shared = blocks.mean(axis=0)
        solved = inverse(blocks - shared).reshape(blocks.shape)
        return np.asarray(solved - solved.mean(axis=0) + shared / ridge).ravel()

    return apply


def _sample_size(n_free: int) -> int:
    return max(1_000, min(40 * n_free, 1_000_000 // n_free), 3 * n_free)


def _sample(curvatures: Floats, size: int) -> tuple[Indices, Floats]:
    """A systematic sample in proportion to curvature, with weights that keep its sum."""
    if np.count_nonzero(curvatures) <= size:
        places = np.flatnonzero(curvatures)
        return places, curvatures[places]
    totals = np.cumsum(curvatures)
    step = totals[-1] / size
    drawn = np.searchsorted(totals[:-1], (np.arange(size) + 0.5) * step)
    counts = np.bincount(drawn)
    places = np.flatnonzero(counts > 0)
    return places, counts[places] * step


def _invert(gram: Floats, ridge: float) -> Floats:
    """The inverse of `gram + ridge·I`, kept positive definite against rounding."""
    scales = 1 / np.sqrt(gram.diagonal() * (1 + 1e-12) + ridge)
    gram *= scales * scales[:, None]
    np.fill_diagonal(gram, 1.0)
    return np.asarray(np.linalg.inv(gram) * scales * scales[:, None])
