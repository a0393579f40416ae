"""Solving `X (G + λI) = B` for many `λ` at about the cost of three.

`G` is [blocks, order, order] and symmetric, `B` is [blocks, rows, order], and the solutions are
[blocks, shifts, rows, order].
"""

import numpy as np
from scipy.linalg import lapack

from stackweights.core.dataset import Floats

# Below these, direct solves are quicker than the reduction.
_LEAST_ORDER = 20
_FEWEST_SHIFTS = 4


def solve_shifted(gram: Floats, right: Floats, shifts: Floats) -> Floats:
    """This can lose the small scales of a badly scaled matrix, which `solve_directly` keeps."""
    if gram.shape[1] < _LEAST_ORDER or len(shifts) < _FEWEST_SHIFTS:
        return solve_directly(gram, right, shifts)
    solved = np.empty((len(gram), len(shifts), *right.shape[1:]))
    for block in range(len(gram)):
        _through_tridiagonal(gram[block], right[block], shifts, solved[block])
    return solved


def solve_directly(gram: Floats, right: Floats, shifts: Floats) -> Floats:
    shifted = np.repeat(gram[:, None], len(shifts), axis=1)
    diagonal = np.einsum("bsii->bsi", shifted)
    # A shift that rounding swallows would leave duplicate models singular.
    diagonal += np.maximum(shifts[:, None], 1e-15 * np.abs(diagonal))
    return np.asarray(np.linalg.solve(shifted, right.swapaxes(1, 2)[:, None]).swapaxes(2, 3))


def _through_tridiagonal(gram: Floats, right: Floats, shifts: Floats, out: Floats) -> None:
    """With `G = Q T Qᵀ`, each shift is a tridiagonal solve. LAPACK sees every array transposed."""
    order = len(gram)
    packed, diagonal, beside, factors, _ = lapack.dsytrd(gram.T, lower=1, lwork=32 * order)
    # One column to the right, the reflectors are those of a QR factorisation.
    reflectors, factors = np.roll(packed.T, 1, axis=0).T, np.append(0.0, factors)

    def rotate(rows: Floats, transposed: str) -> Floats:
        room = 64 * (len(rows) + 65)
        return np.asarray(lapack.dormqr("L", transposed, reflectors, factors, rows.T, room)[0].T)

    reduced = rotate(right, "T").T
    for i, shift in enumerate(shifts):
        out[i] = lapack.dptsv(diagonal + shift, beside, reduced)[2].T
    out[:] = rotate(out.reshape(-1, order), "N").reshape(out.shape)
