"""The linear combiners' objective, written from its formulas and sharing no code with ours."""

import cvxpy as cp
import numpy as np
from scipy import sparse


def type_matrix(kind, n_models, n_classes):
    """`A` for a type: `w[k, j, l]` is row `(k·M + j)·N + l`."""
    if kind == 3:
        return sparse.eye_array(n_models * n_classes**2, format="csr")
    matrix = sparse.lil_array((n_models * n_classes**2, n_models * (1 if kind == 1 else n_classes)))
    for k in range(n_classes):
        for j in range(n_models):
            matrix[(k * n_models + j) * n_classes + k, j if kind == 1 else j * n_classes + k] = 1
    return matrix.tocsr()


def full_weights(weights, n_models, n_classes):
    """The flat `w` of a combiner's weights."""
    return type_matrix(weights.ndim, n_models, n_classes) @ weights.ravel()


def objective(data, w, strength, loss="hinge", penalty="l2", l1_ratio=0.5, p=2.0):
    n_rows, n_models, n_classes = data.scores.shape
    scores = sparse.csr_array(data.scores.reshape(n_rows, -1))
    by_class = cp.reshape(w, (n_classes, n_models * n_classes), order="C")
    r = scores @ by_class.T
    is_label = np.eye(n_classes)[data.labels]
    of_label = cp.sum(cp.multiply(is_label, r), axis=1, keepdims=True)
    if loss == "least_squares":
        losses = cp.sum(cp.square(is_label - r), axis=1)
    elif loss == "logistic":
        losses = cp.log_sum_exp(r, axis=1) - of_label[:, 0]
    else:
        slack = cp.pos(1 - (of_label @ np.ones((1, n_classes)) - r))
        losses = cp.sum(cp.multiply(1 - is_label, slack if loss == "hinge" else slack**2), axis=1)
    penalties = {
        "l2": lambda: cp.sum_squares(w),
        "l1": lambda: cp.norm1(w),
        "lp": lambda: cp.sum(cp.abs(w) ** p),
        "elastic_net": lambda: l1_ratio * cp.norm1(w) + (1 - l1_ratio) * cp.sum_squares(w),
        "group": lambda: sum(
            cp.norm(by_class[:, j * n_classes : (j + 1) * n_classes], "fro")
            for j in range(n_models)
        ),
    }
    return data.weights @ losses + strength * penalties[penalty]()


def objective_at(data, weights, strength, **terms):
    """The objective of a combiner's weights."""
    w = full_weights(weights, data.n_models, data.n_classes)
    return float(objective(data, cp.Constant(w), strength, **terms).value)


def optimum(data, tying, strength, constraint="none", **terms):
    """The least objective. `tying` is a type, or `(A, b)`."""
    if isinstance(tying, int):
        tying = type_matrix(tying, data.n_models, data.n_classes), 0.0
    matrix, offset = tying
    free = cp.Variable(matrix.shape[1])
    w = matrix @ free + offset
    constraints = {"none": [], "nonnegative": [w >= 0], "simplex": [free >= 0, cp.sum(free) == 1]}
    program = cp.Problem(
        cp.Minimize(data.n_rows * objective(data, w, strength, **terms)), constraints[constraint]
    )
    program.solve(cp.CLARABEL, tol_gap_abs=1e-12, canon_backend=cp.SCIPY_CANON_BACKEND)
    assert program.status == "optimal"
    return program.value / data.n_rows
