"""Compiled arithmetic on rows of margins, which never builds the rows.

Row `r` has `index[r] = (plus, minus, own, rival)`. It is `table[plus]` in block `own` of the
[blocks, L] weights, less `table[minus]` in block `rival` unless that is −1.
"""

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.compiling import borrowed, compiled, inlined

# Numba compiles a helper anew for each literal, so callers pass constants as `np.intp`.
_Row = int | np.intp


@inlined
def dot(left: Floats, i: _Row, right: Floats, j: _Row, length: int) -> float:
    total = 0.0
    for c in range(length):
        total += left[i, c] * right[j, c]
    return total


@inlined
def add(target: Floats, i: _Row, source: Floats, j: _Row, length: int, factor: float) -> None:
    for c in range(length):
        target[i, c] += factor * source[j, c]


@inlined
def margin(table: Floats, index: Indices, row: int, weights: Floats) -> float:
    plus, minus, own, rival = index[row, 0], index[row, 1], index[row, 2], index[row, 3]
    if rival < 0:
        return dot(table, plus, weights, own, table.shape[1])
    # One loop for both sides: in type 3 they are the same row, which is then fetched once.
    gained = lost = 0.0
    for c in range(table.shape[1]):
        gained += table[plus, c] * weights[own, c]
        lost += table[minus, c] * weights[rival, c]
    return gained - lost


@inlined
def add_row(table: Floats, index: Indices, row: int, weights: Floats, factor: float) -> None:
    add(weights, index[row, 2], table, index[row, 0], table.shape[1], factor)
    if index[row, 3] >= 0:
        add(weights, index[row, 3], table, index[row, 1], table.shape[1], -factor)


@inlined
def product(table: Floats, index: Indices, row: int, other: int) -> float:
    """The inner product of two rows, which meet only in the blocks that they share."""
    if index[row, 3] < 0:
        return dot(table, index[row, 0], table, index[other, 0], table.shape[1])
    total = 0.0
    for side in range(2):
        block = index[row, 2 + side]
        if block == index[other, 2] or block == index[other, 3]:
            other_side = 0 if block == index[other, 2] else 1
            part = dot(table, index[row, side], table, index[other, other_side], table.shape[1])
            total += part if side == other_side else -part
    return total


@compiled
def margins(table: Floats, index: Indices, weights: Floats, out: Floats) -> None:
    table, index, weights = borrowed(table), borrowed(index), borrowed(weights)
    for row in range(len(index)):
        out[row] = margin(table, index, row, weights)


@compiled
def combine(table: Floats, index: Indices, factors: Floats, out: Floats) -> None:
    table, index, out = borrowed(table), borrowed(index), borrowed(out)
    for row in range(len(index)):
        if factors[row] != 0:
            add_row(table, index, row, out, factors[row])
