"""The EnsemSP program in cvxpy, written from its definition. Orderings are (better, worse, Q)."""

import cvxpy as cp
import numpy as np


def solve(scores, labels, weights, orderings, lambda1, lambda2):
    """The optimal objective and β."""
    n_rows, n_models, n_classes = scores.shape
    beta, rho, phi = cp.Variable(n_models), cp.Variable(), cp.Variable(n_rows)
    cost = -rho + lambda1 * (weights / weights.sum()) @ phi
    constraints = [beta >= 0, cp.sum(beta) == 1, phi >= 0]
    own = scores[np.arange(n_rows), :, labels]
    for rival in range(n_classes):
        rows = np.flatnonzero(labels != rival)
        if len(rows):
            constraints.append((own[rows] - scores[rows, :, rival]) @ beta + phi[rows] >= rho)
    if orderings:
        better, worse, reliability = map(np.array, zip(*orderings, strict=True))
        psi = cp.Variable(len(orderings))
        cost += lambda2 / len(orderings) * reliability @ psi
        constraints += [beta[better] - beta[worse] + psi >= 0, psi >= 0]
    problem = cp.Problem(cp.Minimize(cost), constraints)
    problem.solve(solver=cp.HIGHS)
    assert problem.status == cp.OPTIMAL
    return problem.value, beta.value


def objective(beta, scores, labels, weights, orderings, lambda1, lambda2):
    """The objective of given weights, at the best ρ, which is one of the rows' margins."""
    combined, rows = beta @ scores, np.arange(len(labels))
    own = combined[rows, labels]
    combined[rows, labels] = -np.inf
    margins = own - combined.max(axis=1)
    order = np.argsort(margins)
    margins, shares = margins[order], weights[order] / weights.sum()
    slacks = margins * np.cumsum(shares) - np.cumsum(shares * margins)
    broken = sum(q * max(0, beta[worse] - beta[better]) for better, worse, q in orderings)
    return (lambda1 * slacks - margins).min() + lambda2 * broken / max(1, len(orderings))
