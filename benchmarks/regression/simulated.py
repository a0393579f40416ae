"""Regressors that share most of their errors."""

import numpy as np

# Of the labels' noise, each with a variance near 1.
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t with 3 degrees": lambda rng, n: rng.standard_t(3, size=n) / np.sqrt(3),
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - np.exp(0.5)) / 2.16,
}


def simulate(
    n_rows: int, n_models: int, seed: int = 0, noise: str = "normal"
) -> tuple[np.ndarray, np.ndarray]:
    """[n, M] predictions and [n] labels. The models' own errors have the labels' kind of tail."""
    rng, draw = np.random.default_rng(seed), NOISES[noise]
    signal = 10 + 2 * rng.normal(size=n_rows)
    shared = signal + 0.4 * rng.normal(size=n_rows)
    scores = np.empty((n_rows, n_models))
    for j, size in enumerate(np.linspace(0.5, 1.2, n_models)):
        scores[:, j] = shared + size * draw(rng, n_rows)
    return scores, signal + draw(rng, n_rows)
