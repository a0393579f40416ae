"""How many rows the data is worth when the rows of a group repeat each other."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats


def likeness_within_groups(data: Dataset, probabilities: Floats) -> float:
    """From 0 to 1: how the [n, M, N] probabilities of the true class correlate within a group."""
    if data.groups is None:
        return 0.0
    own = probabilities[np.arange(data.n_rows), :, data.labels]
    deviations = own - data.weights @ own
    weighted = deviations * data.weights[:, None]
    together = sum(float(np.sum(np.bincount(data.groups, model) ** 2)) for model in weighted.T)
    pairs = _group_concentration(data) - 1 / data.effective_rows
    # What the pairs' products would sum to if a group's rows were copies.
    of_copies = pairs * float(np.vdot(weighted, deviations))
    if pairs * data.effective_rows < 1e-9 or of_copies <= 0:
        return 0.0
    return float(np.clip((together - np.vdot(weighted, weighted)) / of_copies, 0, 1))


def independent_rows(data: Dataset, likeness: float) -> float:
    """Kish's design effect, with the correlation squared.

    Copies then count once, while a few large groups that differ a little, such as hospitals,
    still teach the combiner as much as their rows do.
    """
    if not likeness:
        return data.effective_rows
    group_size = _group_concentration(data) * data.effective_rows
    return data.effective_rows / (1 + (group_size - 1) * likeness**2)


def _group_concentration(data: Dataset) -> float:
    """The chance that two rows drawn by weight are in one group."""
    assert data.groups is not None
    return float(np.sum(np.bincount(data.groups, data.weights) ** 2))
