"""Passes over the rows: the objective at a point, and a smaller program that is exact near it.

Row `i`'s slack is the highest of `N` pieces, one per class: `ρ + r_k − r_y` for a rival `k`, and 0
for its label `y`, where `r = β·scores[i]`. Dropping the pieces that are far below the highest can
only lower the objective, and a row with one piece left is just a part of the gradient.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.compiling import borrowed, compiled
from stackweights.solvers.soft_margin.simplex import Terms

_SAMPLED_PIECES = 4_000
# Square multiples of this, modulo 1, are as good as random, and the same in every run.
_GOLDEN = 0.6180339887498949


class Rows(NamedTuple):
    """Some rows of the scores, which are never copied."""

    scores: Floats  # [all rows, M, N]
    numbers: Indices  # [n]
    labels: Indices  # [n]
    weights: Floats  # [n] summing to 1


@dataclass(frozen=True, eq=False)
class Survey:
    """The rows as seen from one point."""

    point: Floats  # [M + 1] β and ρ
    loss: float  # the objective without the orderings
    depths: Floats  # [n, N] how far each piece is below its row's highest

    def nearest(self, count: int, tie: float) -> Mask:
        """[n, N] each row's highest piece, about `count` more, and all within `tie` of theirs."""
        n_rows, n_classes = self.depths.shape
        if count >= n_rows * (n_classes - 1):
            return np.ones(self.depths.shape, dtype=np.bool_)
        sample = self.depths[:: 1 + min(self.depths.size // _SAMPLED_PIECES, count // 200)]
        rank = len(sample) + count * len(sample) // n_rows
        return self.depths <= float(np.partition(sample, rank, axis=None)[rank]) + tie


def survey(rows: Rows, costs: Floats, point: Floats, *, compile: bool) -> Survey:
    """`costs` [n] is the price of each row's slack."""
    depths = np.empty((len(rows.numbers), rows.scores.shape[2]))
    kernel = compiled(_survey) if compile else _survey
    return Survey(point, kernel(rows, costs, point, np.flatnonzero(point[:-1]), depths), depths)


def _survey(rows: Rows, costs: Floats, point: Floats, used: Indices, depths: Floats) -> float:
    rows = borrowed(rows)
    scores, rho, loss = rows.scores, point[-1], 0.0
    for i in range(len(depths)):
        # Unsigned indices spare compiled code the check for negative ones.
        row, label = np.uintp(rows.numbers[i]), np.uintp(rows.labels[i])
        highest = -np.inf
        for k in range(depths.shape[1]):
            total = 0.0
            for j in range(len(used)):
                total += point[np.uintp(used[j])] * scores[row, np.uintp(used[j]), k]
            depths[i, k] = total + (0.0 if k == label else rho)
            highest = max(highest, depths[i, k])
        loss += costs[i] * (highest - depths[i, label])
        for k in range(depths.shape[1]):
            depths[i, k] = highest - depths[i, k]
    return float(loss - rho)


def reduce_program(
    rows: Rows,
    costs: Floats,
    seen: Survey,
    kept: Mask,
    pairs: Indices,
    pair_costs: Floats,
    perturbation: float,
    *,
    compile: bool,
) -> Terms:
    """The program of the `kept` [n, N] pieces, which include each row's highest.

    `pairs` [R, 2] are the orderings, better model first.
    """
    size, dense = len(seen.point), np.count_nonzero(kept) - len(kept)
    pieces = dense + len(pairs)
    terms = Terms(
        np.zeros(size),
        np.empty((size, dense)),
        np.empty_like(pairs),
        np.empty(pieces),
        np.empty(pieces, np.intp),
        np.zeros(pieces + 1, np.intp),
        np.empty(pieces),
    )
    kernel = compiled(_reduce, _add_rows, _add_piece, _add_pairs) if compile else _reduce
    count = kernel(
        terms, rows, costs, seen.point, seen.depths, kept, pairs, pair_costs, perturbation
    )
    return terms._replace(starts=terms.starts[: count + 1], costs=terms.costs[:count])


def _reduce(
    terms: Terms,
    rows: Rows,
    costs: Floats,
    point: Floats,
    depths: Floats,
    kept: Mask,
    pairs: Indices,
    pair_costs: Floats,
    perturbation: float,
) -> int:
    """Fill `terms`, and return how many there are."""
    terms, rows = borrowed(terms), borrowed(rows)
    count = _add_rows(terms, rows, costs, depths, kept)
    _add_pairs(terms, count, point, pairs, pair_costs)
    for piece in range(len(terms.values)):
        spread = piece * piece * _GOLDEN
        terms.values[piece] -= perturbation * (1 + spread - int(spread))
    return count + len(pairs)


def _add_rows(terms: Terms, rows: Rows, costs: Floats, depths: Floats, kept: Mask) -> int:
    scores, gradient, n_models = rows.scores, terms.gradient, rows.scores.shape[1]
    count, piece, inside = 0, 0, 0.0
    for i in range(len(depths)):
        row, label, top, n_kept = np.uintp(rows.numbers[i]), rows.labels[i], 0, 0
        for k in range(depths.shape[1]):
            top = k if depths[i, k] == 0 else top
            n_kept += kept[i, k]
        if top != label:
            cost = costs[i]
            inside += cost
            for j in range(n_models):
                gradient[j] += cost * (
                    scores[row, j, np.uintp(top)] - scores[row, j, np.uintp(label)]
                )
        if n_kept > 1:
            for k in range(depths.shape[1]):
                if kept[i, k] and k != top:
                    _add_piece(terms.normals, piece, rows, i, k, top)
                    terms.values[piece], terms.owners[piece] = -depths[i, k], count
                    piece += 1
            terms.costs[count], terms.starts[count + 1] = costs[i], piece
            count += 1
    gradient[n_models] = inside - 1
    return count


def _add_piece(normals: Floats, piece: int, rows: Rows, i: int, k: int, top: int) -> None:
    row, n_models = rows.numbers[i], rows.scores.shape[1]
    for j in range(n_models):
        normals[j, piece] = rows.scores[row, j, k] - rows.scores[row, j, top]
    normals[n_models, piece] = int(k != rows.labels[i]) - int(top != rows.labels[i])


def _add_pairs(terms: Terms, first: int, point: Floats, pairs: Indices, costs: Floats) -> None:
    for pair in range(len(pairs)):
        piece, term = terms.normals.shape[1] + pair, first + pair
        heavier, lighter = pairs[pair, 0], pairs[pair, 1]
        if point[lighter] > point[heavier]:
            heavier, lighter = lighter, heavier
            terms.gradient[heavier] += costs[pair]
            terms.gradient[lighter] -= costs[pair]
        terms.pairs[pair, 0], terms.pairs[pair, 1] = lighter, heavier
        terms.values[piece], terms.owners[piece] = point[lighter] - point[heavier], term
        terms.costs[term], terms.starts[term + 1] = costs[pair], piece + 1
