import numpy as np
from scipy.special import softmax


def numbers(n_rows, seed, n_classes=3):
    """[n, 4] numbers on the scale of the positions, and [n] positions."""
    rng = np.random.default_rng(seed)
    latent = rng.uniform(-0.5, n_classes - 0.5, n_rows)
    labels = np.clip(np.round(latent + 0.3 * rng.normal(size=n_rows)), 0, n_classes - 1)
    noise = np.linspace(0.4, 0.9, 4) * rng.normal(size=(n_rows, 4))
    return latent[:, None] + noise, labels.astype(int)


def example(n_rows, seed):
    places, labels = numbers(n_rows, seed)
    return {
        "scores": softmax(-((places[:, :, None] - np.arange(3)) ** 2), axis=2),
        "labels": labels,
    }
