"""The scale that ordered classes lie on."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Label


def values_of(classes: Sequence[Label]) -> Floats | None:
    """[N] if every class is a number, or text that spells one."""
    try:
        values = np.array([float(name) for name in classes])
    except ValueError:
        return None
    return values if np.isfinite(values).all() and len(set(values)) == len(values) else None


def scale_of(classes: Sequence[Label]) -> Floats:
    """[N] the classes' values, or else their positions from 0."""
    values = values_of(classes)
    return np.arange(len(classes), dtype=np.float64) if values is None else values
