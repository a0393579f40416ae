import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit

from stackweights.solvers import borrowing
from stackweights.solvers.compiling import borrowed


class Pair(NamedTuple):
    source: np.ndarray
    target: np.ndarray


@njit
def double(pair):
    pair = borrowing.borrowed(pair)
    for i in range(len(pair.source)):
        pair.target[i] = 2 * pair.source[i]


@pytest.mark.parametrize("step", [1, 2])
def test_borrowed_arrays_share_their_memory_and_leak_none(step):
    pair = Pair(np.arange(6.0 * step)[::step], np.zeros(6))
    double(pair)
    references = [*map(sys.getrefcount, pair)]
    double(pair)
    assert [*map(sys.getrefcount, pair)] == references
    assert (pair.target == 2 * pair.source).all()
    assert borrowed(pair) is pair
