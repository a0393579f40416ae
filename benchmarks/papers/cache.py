"""One file per finished unit of work, so that an interrupted run resumes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]


def cached(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays stored at `path`, computed and stored first if need be."""
    if not path.exists():
        arrays = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.savez_compressed(file, **arrays)
        partial.replace(path)
    with np.load(path) as stored:
        return dict(stored)
