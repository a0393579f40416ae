"""The inputs of the speed benchmarks, as validated profiles."""

from pathlib import Path

import numpy as np

from benchmarks.harness import load_profile, simulate
from stackweights.core.dataset import Dataset
from stackweights.core.target import Target

Size = str | tuple[int, int, int]


def profiles_of(data: Path, size: Size) -> tuple[str, Dataset]:
    """A title and the profiles: a real set by name, or simulated rows × models × classes."""
    if isinstance(size, str):
        arrays = load_profile(data, size)
        title, scores, labels = size, arrays["scores"], arrays["labels"]
    else:
        title, (scores, labels) = " × ".join(f"{count:,}" for count in size), simulate(*size)
    n_rows, n_models, n_classes = scores.shape
    return title, Dataset(
        scores=scores,
        labels=labels.astype(np.intp),
        weights=np.full(n_rows, 1 / n_rows),
        models=tuple(f"model_{j}" for j in range(n_models)),
        score_types=("probability",) * n_models,
        target=Target.numbered(n_classes),
    )
