import numpy as np


def example(n_rows, seed):
    """Positive amounts, so that every metric applies."""
    rng = np.random.default_rng(seed)
    signal = 50 + 8 * rng.normal(size=n_rows)
    scores = signal[:, None] + rng.normal(size=(n_rows, 4)) * [2.5, 3.0, 4.0, 6.0]
    return {"scores": scores, "labels": signal + 2 * rng.normal(size=n_rows)}
