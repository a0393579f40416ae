"""Penalised likelihoods of pools of models. Arrays hold rows on their last axis."""

from dataclasses import dataclass

import numpy as np

from stackweights.profiles.data import Floats, Indices
from stackweights.solvers.projected_newton import Derivatives, Minimum, minimise, positive_definite


def log_loss(logits: Floats, labels: Indices, counts: Floats) -> tuple[float, Floats]:
    """The log loss of [N, n] logits summed with [n] counts, and the [N, n] probabilities."""
    shifted = logits - logits.max(axis=0)
    powers = np.exp(shifted)
    totals = powers.sum(axis=0)
    losses = np.log(totals) - shifted[labels, np.arange(len(labels))]
    return float(counts @ losses), powers / totals


def _derivatives(
    slopes: Floats, fitted: Floats, residuals: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """Gauss-Newton in `F` weights, of which the logits have [F, N, n] slopes, and `N` offsets."""
    n_weights = len(slopes)
    flat = slopes.reshape(n_weights, -1)
    mass = fitted * counts
    weighted = slopes * mass
    means = np.concatenate([np.einsum("fkn,kn->fn", slopes, fitted), fitted])
    hessian = np.diag(np.append(np.zeros(n_weights), mass.sum(axis=1)))
    hessian[:n_weights, :n_weights] = weighted.reshape(flat.shape) @ flat.T
    hessian[:n_weights, n_weights:] = weighted.sum(axis=2)
    hessian[n_weights:, :n_weights] = hessian[:n_weights, n_weights:].T
    hessian -= (means * counts) @ means.T
    return np.append(flat @ residuals.ravel(), residuals.sum(axis=1)), hessian


def _residuals(fitted: Floats, labels: Indices, counts: Floats) -> Floats:
    residuals = fitted * counts
    residuals[labels, np.arange(len(labels))] -= counts
    return residuals


@dataclass(frozen=True, eq=False)
class LogPool:
    """`softmax(Σ_j w_j z_j + b)`, `w ≥ 0`, penalised by `ridge ‖w − centre‖² + ‖b‖²`."""

    logs: Floats  # [M, N, n]
    labels: Indices
    centre: Floats
    ridge: float

    def start(self) -> Floats:
        return np.append(self.centre, np.zeros(self.logs.shape[1]))

    def logits(self, point: Floats) -> Floats:
        m = len(self.logs)
        return np.asarray(np.tensordot(point[:m], self.logs, 1) + point[m:, None])

    def solve(self, counts: Floats, start: Floats, tolerance: float) -> Minimum:
        bounded = np.arange(len(start)) < len(self.logs)
        ridge, centre = np.where(bounded, self.ridge, 1.0), self.start()

        def objective(point: Floats) -> tuple[float, Derivatives]:
            loss, fitted = log_loss(self.logits(point), self.labels, counts)

            def derivatives() -> tuple[Floats, Floats]:
                residuals = _residuals(fitted, self.labels, counts)
                gradient, hessian = _derivatives(self.logs, fitted, residuals, counts)
                return gradient + 2 * ridge * (point - centre), hessian + np.diag(2 * ridge)

            return loss + float(ridge @ (point - centre) ** 2), derivatives

        return minimise(objective, start, bounded, tolerance)


@dataclass(frozen=True, eq=False)
class LinearPool:
    """`softmax(t log(floor + Σ_j w_j p_j) + b)`, penalised toward `w = centre` and `t = 1`."""

    probabilities: Floats  # [M, N, n]
    labels: Indices
    centre: Floats
    ridge: float
    power_ridge: float
    floor: float

    def start(self) -> Floats:
        return np.concatenate([self.centre, [1.0], np.zeros(self.probabilities.shape[1])])

    def logits(self, point: Floats) -> Floats:
        m = len(self.centre)
        pooled = np.tensordot(point[:m], self.probabilities, 1) + self.floor
        return np.asarray(point[m] * np.log(pooled) + point[m + 1 :, None])

    def solve(self, counts: Floats, start: Floats, tolerance: float) -> Minimum:
        m, centre = len(self.centre), self.start()
        penalty = np.eye(len(start))
        penalty[:m, :m] = self.ridge * np.eye(m) + 100
        penalty[m, m] = self.power_ridge

        def objective(point: Floats) -> tuple[float, Derivatives]:
            pooled = np.tensordot(point[:m], self.probabilities, 1) + self.floor
            logs, power = np.log(pooled), point[m]
            loss, fitted = log_loss(power * logs + point[m + 1 :, None], self.labels, counts)
            pull = penalty @ (point - centre)

            def derivatives() -> tuple[Floats, Floats]:
                residuals = _residuals(fitted, self.labels, counts)
                ratios = self.probabilities / pooled
                slopes = np.concatenate([power * ratios, logs[None]])
                gradient, hessian = _derivatives(slopes, fitted, residuals, counts)
                flat = ratios.reshape(m, -1)
                bent = flat * residuals.ravel()
                hessian[:m, :m] -= power * bent @ flat.T
                hessian[m, :m] = hessian[:m, m] = hessian[m, :m] + bent.sum(axis=1)
                return gradient + 2 * pull, positive_definite(hessian + 2 * penalty)

            return loss + float(pull @ (point - centre)), derivatives

        return minimise(objective, start, np.arange(len(start)) <= m, tolerance)


def mix(likelihoods: Floats, counts: Floats, prior_rows: float) -> Floats:
    """[C] shares that maximise the likelihood of a mixture, from [C, n] likelihoods of rows."""
    size, total = len(likelihoods), counts.sum() + prior_rows

    def objective(shares: Floats) -> tuple[float, Derivatives]:
        mixed, own = shares @ likelihoods + 1e-300, shares + 1e-300

        def derivatives() -> tuple[Floats, Floats]:
            ratios = likelihoods / mixed
            gradient = total - ratios @ counts - prior_rows / size / own
            return gradient, (ratios * counts) @ ratios.T + np.diag(prior_rows / size / own**2)

        value = total * shares.sum() - counts @ np.log(mixed) - prior_rows * np.log(own).mean()
        return float(value), derivatives

    shares = minimise(objective, np.full(size, 1 / size), np.ones(size, dtype=bool), 1e-10).point
    return np.asarray(shares / shares.sum())
