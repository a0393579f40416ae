"""The most likely mixture: maximise `Σ_i counts_i log(Σ_c w_c L_ci)` over the simplex."""

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.pools import blocks
from stackweights.solvers.projected_newton import Derivatives, Hessian, Minimum, Objective, minimise

# Shares equal weight between equal rows of likelihoods, which would make the Hessian singular.
_DAMPING = 1e-9


def mixture_objective(likelihoods: Floats, counts: Floats) -> Objective:
    """Adding `Σ counts · (Σw − 1)` to the loss puts the minimum over `w ≥ 0` on the simplex."""
    total = float(counts.sum())

    def objective(shares: Floats) -> tuple[float, Derivatives]:
        mixed = np.maximum(shares @ likelihoods, 1e-100)

        def hessian(working: Indices) -> Floats:
            own = _DAMPING * total * np.eye(len(working))
            for rows in blocks(len(counts), len(working)):
                ratios = likelihoods[working, rows] * (np.sqrt(counts[rows]) / mixed[rows])
                own += ratios @ ratios.T
            return np.asarray(own + np.diag(_DAMPING * np.diag(own)))

        def derivatives() -> tuple[Floats, Hessian]:
            return total - likelihoods @ (counts / mixed), hessian

        return float(total * (shares.sum() - 1) - counts @ np.log(mixed)), derivatives

    return objective


def fit_mixture(likelihoods: Floats, counts: Floats, start: Floats, tolerance: float) -> Minimum:
    """From [C, n] likelihoods above zero. The gap is certified by convexity."""
    objective = mixture_objective(likelihoods, counts)
    found = minimise(objective, start, np.ones(len(start), dtype=bool), tolerance)
    shares = found.point / found.point.sum()
    value, derivatives = objective(shares)
    return Minimum(shares, value, max(0.0, -float(derivatives()[0].min())), found.steps)
