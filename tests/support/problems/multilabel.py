import numpy as np
from scipy.special import expit


def example(n_rows, seed, n_labels=3):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n_rows, n_labels)) - np.linspace(0, 2, n_labels)
    labels = (rng.random(logits.shape) < expit(logits)).astype(int)
    noise = np.linspace(1, 2.2, 4)[:, None] * rng.normal(size=(n_rows, 4, n_labels))
    return {"scores": expit(logits[:, None] + noise), "labels": labels}
