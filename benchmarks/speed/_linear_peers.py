"""The peers of the linear solvers, each given its input in the form that suits it best."""

import multiprocessing
import signal

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC


def class_scores(weights, scores):
    """[n, N] for weights of any of the three types."""
    formula = {1: "j,njk->nk", 2: "jk,njk->nk", 3: "kjl,njl->nk"}[weights.ndim]
    return np.einsum(formula, weights, scores, optimize=weights.ndim == 3)


def difference_rows(scores, labels, kind):
    """[n·(N − 1), free weights] the rows of `r_y − r_k`: dense where they have no zeros."""
    n_rows, _, n_classes = scores.shape
    samples, rivals = np.nonzero(np.arange(n_classes) != labels[:, None])
    own = labels[samples]
    if kind == 1:
        return scores[samples, :, own] - scores[samples, :, rivals]
    pairs = np.sort([own, rivals], axis=0).T
    signs = np.where(pairs == own[:, None], 1.0, -1.0)[:, :, None]
    if kind == 2:
        values = scores[samples[:, None], :, pairs] * signs
    else:
        values = scores.reshape(n_rows, 1, -1)[samples] * signs
    if n_classes == 2:
        return values.reshape(n_rows, -1)
    width = values.shape[2]
    columns = (pairs * width).astype(np.int32)[:, :, None] + np.arange(width, dtype=np.int32)
    starts = np.arange(len(samples) + 1, dtype=np.int32) * (2 * width)
    shape = (len(samples), n_classes * width)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)


def as_weights(coefficients, shape, kind):
    _, n_models, n_classes = shape
    if kind == 2:
        return coefficients.reshape(n_classes, n_models).T
    return coefficients.reshape(n_classes, n_models, n_classes) if kind == 3 else coefficients


def two_sided(rows):
    """liblinear needs both labels, so the first row changes sign with its label."""
    signs = np.ones(rows.shape[0])
    signs[0] = -1
    (rows.data[: rows.indptr[1]] if sparse.issparse(rows) else rows[0])[:] *= -1
    return rows, signs


def liblinear(rows, signs, shape, kind, strength, tolerance):
    copies = shape[2] if kind == 1 else 1
    model = LinearSVC(
        loss="hinge",
        C=1 / (2 * strength * copies * shape[0]),
        fit_intercept=False,
        tol=tolerance,
        max_iter=10_000_000,
        random_state=0,
    )
    return as_weights(model.fit(rows, signs).coef_[0], shape, kind)


def clarabel(scores, labels, kind, strength, tolerance):
    rows = difference_rows(scores, labels, kind)
    free = cp.Variable(rows.shape[1])
    copies = scores.shape[2] if kind == 1 else 1
    loss = cp.sum(cp.pos(1 - rows @ free)) / len(labels)
    program = cp.Problem(cp.Minimize(loss + strength * copies * cp.sum_squares(free)))
    program.solve(cp.CLARABEL, tol_gap_rel=tolerance, tol_feas=tolerance, max_threads=1)
    return as_weights(free.value, scores.shape, kind)


def margin_objective(scores, labels, weights, strength, loss):
    """The objective of either side's weights, from the formulas."""
    r = class_scores(weights, scores)
    is_label = np.arange(scores.shape[2]) == labels[:, None]
    of_label = r[is_label][:, None]
    if loss == "hinge":
        total = np.maximum(1 - (of_label - r), 0)[~is_label].sum()
    else:
        total = (
            logsumexp(r - of_label, axis=1) if loss == "logistic" else (is_label - r) ** 2
        ).sum()
    copies = scores.shape[2] if weights.ndim == 1 else 1
    return float(total / len(labels) + strength * copies * (weights**2).sum())


def liblinear_fold(rows, scores, labels, kind, fold, lambdas):
    """The held-out accuracy of each lambda, at liblinear's own default tolerance."""
    (trained, tested), n_rivals = fold, scores.shape[2] - 1
    train = two_sided(rows[(trained[:, None] * n_rivals + np.arange(n_rivals)).ravel()])
    shape, held_out = (len(trained), *scores.shape[1:]), scores[tested]
    fits = (liblinear(*train, shape, kind, strength, 0.1) for strength in lambdas)
    return [np.mean(class_scores(fit, held_out).argmax(axis=1) == labels[tested]) for fit in fits]


def ridge_search(scores, labels, folds, lambdas, final_lambda):
    """Scores the grid, then refits at `final_lambda` so that the objectives can be compared."""
    profiles, targets = scores.reshape(len(scores), -1), np.eye(scores.shape[2])[labels]

    def fit(inputs, outputs, strength):
        return Ridge(strength * len(inputs), fit_intercept=False, copy_X=False).fit(inputs, outputs)

    for trained, tested in folds:
        train, held_out = (profiles[trained], targets[trained]), profiles[tested]
        for strength in lambdas:
            np.mean(fit(*train, strength).predict(held_out).argmax(axis=1) == labels[tested])
    return as_weights(fit(profiles, targets, final_lambda).coef_, scores.shape, 3)


def logistic(scores, labels, strength, solver, tolerance):
    is_binary = scores.shape[2] == 2
    # For two classes scikit-learn fits `w_1 − w_0`, whose square is twice `‖w‖²`.
    model = LogisticRegression(
        C=(1 if is_binary else 0.5) / (strength * len(labels)),
        fit_intercept=False,
        solver=solver,
        tol=tolerance,
        max_iter=10_000,
    )
    found = model.fit(scores.reshape(len(scores), -1), labels).coef_
    return as_weights(np.vstack([-found, found]) / 2 if is_binary else found, scores.shape, 3)


def within(seconds, job):
    """The job's result from a child process, or None if it needs more CPU time than this."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run():
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process
        sender.send(job())

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGPROF:
            raise
        return None
    finally:
        child.join()
