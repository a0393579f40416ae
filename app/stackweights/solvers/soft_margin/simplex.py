"""A simplex method with long steps, for a piecewise linear function of few unknowns.

    min  gradient·x + Σ_t costs[t] · max(0, max over the pieces p of term t of normal_p·x)
    s.t. x = (β, ρ),  β ≥ 0,  Σ β = 1

It follows Barrodale and Roberts' method for L1 regression. A vertex is fixed by `M` constraints,
each a weight at zero or a piece at its kink. A step releases one of them, and goes along that edge
through every kink until the function stops falling. Passing a kink rewrites its term so that the
highest piece is again the zero, which keeps every other piece's value at or below zero.

Any point can start: it is held by loose constraints, which may be released in either direction.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.compiling import borrowed, compiled

# What a basis slot holds when it is not a piece's number.
_LOOSE, _BOUND = -1, -2
# Slopes and rates, per unit of score moved, below which rounding may be all there is.
_FLAT = 1e-11


class Terms(NamedTuple):
    """The function, which a descent rewrites. The `P` dense pieces precede the `R` pairs."""

    gradient: Floats  # [M + 1]
    normals: Floats  # [M + 1, P]
    pairs: Indices  # [R, 2] pieces whose normal is +1 at one model and -1 at another
    values: Floats  # [P + R] at the current point, each lowered a little to break ties
    owners: Indices  # [P + R] each piece's term
    starts: Indices  # [T + 1] each term's first piece
    costs: Floats  # [T]


class _Basis(NamedTuple):
    point: Floats  # [M + 1]
    units: Floats  # [M + 1] how much score one unit of each unknown is
    edges: Floats  # [M + 1, M] column k lowers constraint k by 1 and keeps the others
    held: Indices  # [M] each slot's constraint
    slots: Indices  # [M + 1] the slot of an unknown's bound, or -1
    slopes: Floats  # [M] along each edge, which is also its constraint's multiplier
    per_edge: Floats  # [M] room to work in
    per_unknown: Floats  # [M + 1] likewise; during a step, its direction
    rates: Floats  # [P + R] of the pieces along the chosen edge
    ties: Indices  # [T] how many of a term's pieces the basis holds
    loads: Floats  # [T] the sum of their multipliers
    heap_steps: Floats  # [T]
    heap_terms: Indices  # [T]


def descend(
    terms: Terms, start: Floats, units: Floats, reach: float, *, compile: bool
) -> tuple[Floats, float, int]:
    """The [M + 1] point reached, a lower bound on the minimum, and the number of steps.

    The bound holds wherever the descent stops, if some optimal `ρ` is within `reach` of zero.
    """
    size, n_terms = len(start), len(terms.costs)
    basis = _Basis(
        point=start.copy(),
        units=units,
        edges=np.zeros((size, size - 1)),
        held=np.empty(size - 1, np.intp),
        slots=np.empty(size, np.intp),
        slopes=np.empty(size - 1),
        per_edge=np.empty(size - 1),
        per_unknown=np.empty(size),
        rates=np.empty(len(terms.values)),
        ties=np.zeros(n_terms, np.intp),
        loads=np.empty(n_terms),
        heap_steps=np.empty(n_terms),
        heap_terms=np.empty(n_terms, np.intp),
    )
    kernel = compiled(_descend, *_HELPERS) if compile else _descend
    bound, steps = kernel(terms, basis, reach, 1_000 + 100 * size)
    return basis.point, bound, steps


def _descend(terms: Terms, basis: _Basis, reach: float, most_steps: int) -> tuple[float, int]:
    terms, basis = borrowed(terms), borrowed(basis)
    _hold_point(basis)
    horizon, steps = 0.01 * reach, 0
    while steps < most_steps:
        slot = _choose_edge(terms, basis)
        if slot < 0:
            break
        slope, limit, blocking = _set_out(terms, basis, slot)
        length, piece = _search(terms, basis, slope, min(limit, 1e3 * reach), horizon)
        if piece < 0 and length < limit:  # Unbounded: too many pieces were screened out.
            break
        _move(terms, basis, length)
        _exchange(terms, basis, slot, piece, blocking)
        horizon = max(2 * length, 0.25 * horizon, 1e-14 * reach)
        steps += 1
    _remove_perturbation(terms, basis)
    return _lower_bound(terms, basis, reach), steps


def _hold_point(basis: _Basis) -> None:
    """Edges that trade each weight against the largest, whose own slot moves `ρ`."""
    n_models, largest = len(basis.held), 0
    for j in range(n_models):
        if basis.point[j] > basis.point[largest]:
            largest = j
    for j in range(n_models):
        basis.edges[j, j], basis.edges[largest, j] = 1.0, -1.0
        basis.held[j] = _LOOSE if basis.point[j] > 0 else _BOUND
        basis.slots[j] = -1 if basis.point[j] > 0 else j
    basis.edges[largest, largest], basis.edges[n_models, largest] = 0.0, 1.0
    basis.slots[n_models] = -1


def _along_edges(basis: _Basis, vector: Floats, products: Floats) -> None:
    """`products = vector @ edges`. A weight at its bound moves along one edge only."""
    for k in range(len(products)):
        products[k] = 0.0
    for j in range(len(vector)):
        entry = vector[j]
        if basis.slots[j] >= 0:
            products[basis.slots[j]] += entry
        elif entry != 0:
            for k in range(len(products)):
                products[k] += entry * basis.edges[j, k]


def _find_multipliers(terms: Terms, basis: _Basis) -> None:
    _along_edges(basis, terms.gradient, basis.slopes)
    for k in range(len(basis.held)):
        if basis.held[k] >= 0:
            basis.loads[terms.owners[basis.held[k]]] = 0.0
    for k in range(len(basis.held)):
        if basis.held[k] >= 0:
            basis.loads[terms.owners[basis.held[k]]] += basis.slopes[k]


def _choose_edge(terms: Terms, basis: _Basis) -> int:
    """The slot of the steepest edge, turned to lead downhill; -1 at the optimum."""
    _find_multipliers(terms, basis)
    squares, edges = basis.per_edge, basis.edges
    for k in range(len(squares)):
        squares[k] = 0.0
    for j in range(len(edges)):
        unit = basis.units[j]
        if basis.slots[j] >= 0:
            squares[basis.slots[j]] += unit * unit
        else:
            for k in range(len(squares)):
                squares[k] += (unit * edges[j, k]) * (unit * edges[j, k])
    steepest, slot, turn = -_FLAT, -1, False
    for k in range(len(squares)):
        onward, back = basis.slopes[k], -basis.slopes[k] if basis.held[k] == _LOOSE else 0.0
        if basis.held[k] >= 0:
            term = terms.owners[basis.held[k]]
            back = terms.costs[term] - basis.loads[term]
        steepness = min(onward, back) / math.sqrt(squares[k])
        if steepness < steepest:
            steepest, slot, turn = steepness, k, back < onward
    if turn:
        _turn_edge(terms, basis, slot)
    return slot


def _turn_edge(terms: Terms, basis: _Basis, slot: int) -> None:
    """Reverse an edge. For a piece, it is then its term's old zero that falls below the ties."""
    piece, edges = basis.held[slot], basis.edges
    for j in range(len(edges)):
        edges[j, slot] = -edges[j, slot]
    if piece < 0:
        return
    _pass_kink(terms, basis, piece)
    for k in range(len(basis.held)):
        if k != slot and basis.held[k] >= 0 and terms.owners[basis.held[k]] == terms.owners[piece]:
            for j in range(len(edges)):
                edges[j, slot] -= edges[j, k]


def _add_normal(terms: Terms, piece: int, factor: float, vector: Floats) -> None:
    pair = piece - terms.normals.shape[1]
    if pair >= 0:
        vector[terms.pairs[pair, 0]] += factor
        vector[terms.pairs[pair, 1]] -= factor
    else:
        for j in range(len(vector)):
            vector[j] += factor * terms.normals[j, piece]


def _pass_kink(terms: Terms, basis: _Basis, piece: int) -> None:
    """Subtract `piece` from its whole term. The old zero takes its place."""
    term, normals, values, rates = terms.owners[piece], terms.normals, terms.values, basis.rates
    _add_normal(terms, piece, terms.costs[term], terms.gradient)
    for other in range(terms.starts[term], terms.starts[term + 1]):
        if other != piece:
            values[other] -= values[piece]
            rates[other] -= rates[piece]
            for j in range(len(normals)):
                normals[j, other] -= normals[j, piece]
    values[piece], rates[piece] = -values[piece], -rates[piece]
    pair = piece - normals.shape[1]
    if pair >= 0:
        terms.pairs[pair, 0], terms.pairs[pair, 1] = terms.pairs[pair, 1], terms.pairs[pair, 0]
    else:
        for j in range(len(normals)):
            normals[j, piece] = -normals[j, piece]


def _set_out(terms: Terms, basis: _Basis, slot: int) -> tuple[float, float, int]:
    """Release a slot. Returns its edge's slope, and how far it goes until which weight is zero."""
    direction, square = basis.per_unknown, 0.0
    for j in range(len(direction)):
        square += (basis.units[j] * basis.edges[j, slot]) * (basis.units[j] * basis.edges[j, slot])
    slope, limit, blocking = 0.0, math.inf, -1
    for j in range(len(direction)):
        direction[j] = basis.edges[j, slot] / math.sqrt(square)
        slope += terms.gradient[j] * direction[j]
        falls = j < len(basis.held) and direction[j] * basis.units[j] < -_FLAT
        if falls and max(basis.point[j], 0.0) < -direction[j] * limit:
            limit, blocking = max(basis.point[j], 0.0) / -direction[j], j
    _find_rates(terms, direction, basis.rates)
    for k in range(len(basis.held)):
        if basis.held[k] >= 0 and k != slot:
            basis.rates[basis.held[k]] = 0.0
    if basis.held[slot] >= 0:
        basis.ties[terms.owners[basis.held[slot]]] -= 1
    return slope, limit, blocking


def _find_rates(terms: Terms, direction: Floats, rates: Floats) -> None:
    normals, dense = terms.normals, terms.normals.shape[1]
    for piece in range(dense):
        rates[piece] = 0.0
    for j in range(len(direction)):
        speed = direction[j]
        if speed != 0:
            for piece in range(dense):
                rates[piece] += speed * normals[j, piece]
    for pair in range(len(terms.pairs)):
        rates[dense + pair] = direction[terms.pairs[pair, 0]] - direction[terms.pairs[pair, 1]]


def _next_kink(terms: Terms, basis: _Basis, term: int) -> tuple[float, int]:
    """How far along the edge a piece first overtakes its term's zero, and which."""
    nearest, first = math.inf, -1
    for piece in range(terms.starts[term], terms.starts[term + 1]):
        if basis.rates[piece] > 0.1 * _FLAT and -terms.values[piece] / basis.rates[piece] < nearest:
            nearest, first = -terms.values[piece] / basis.rates[piece], piece
    return nearest, first


def _search(
    terms: Terms, basis: _Basis, slope: float, limit: float, horizon: float
) -> tuple[float, int]:
    """Pass kinks in order. Returns the step's length and the piece that ends it, or -1 at `limit`.

    Most kinks lie far beyond the step, so only those within a widening horizon are ordered.
    """
    while True:
        horizon = min(horizon, limit)
        size = _gather_kinks(terms, basis, horizon)
        while size > 0:
            term = basis.heap_terms[0]
            length, piece = _next_kink(terms, basis, term)
            slope += terms.costs[term] * basis.rates[piece]
            # Overtaking a tie would release its constraints too, so the step ends there.
            if slope > -0.5 * _FLAT or basis.ties[term] > 0:
                return max(length, 0.0), piece
            _pass_kink(terms, basis, piece)
            basis.heap_steps[0] = _next_kink(terms, basis, term)[0]
            if basis.heap_steps[0] > horizon:
                size -= 1
                basis.heap_steps[0] = basis.heap_steps[size]
                basis.heap_terms[0] = basis.heap_terms[size]
            _sift_down(basis.heap_steps, basis.heap_terms, 0, size)
        if horizon == limit:
            return limit, -1
        horizon *= 4


def _gather_kinks(terms: Terms, basis: _Basis, horizon: float) -> int:
    """Make a heap of the terms with a kink within `horizon`, and return its size."""
    size, last = 0, -1
    for piece in range(len(terms.values)):
        if terms.values[piece] + horizon * basis.rates[piece] > 0 and terms.owners[piece] != last:
            last = terms.owners[piece]
            basis.heap_steps[size], basis.heap_terms[size] = _next_kink(terms, basis, last)[0], last
            size += int(basis.heap_steps[size] <= horizon)
    for parent in range(size // 2 - 1, -1, -1):
        _sift_down(basis.heap_steps, basis.heap_terms, parent, size)
    return size


def _sift_down(keys: Floats, items: Indices, place: int, size: int) -> None:
    key, item = keys[place], items[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += int(keys[min(child + 1, size - 1)] < keys[child])
        if keys[child] >= key:
            break
        keys[place], items[place], place = keys[child], items[child], child
    keys[place], items[place] = key, item


def _move(terms: Terms, basis: _Basis, length: float) -> None:
    for j in range(len(basis.point)):
        basis.point[j] += length * basis.per_unknown[j]
    for piece in range(len(terms.values)):
        terms.values[piece] += length * basis.rates[piece]


def _exchange(terms: Terms, basis: _Basis, slot: int, piece: int, blocking: int) -> None:
    """Hold `piece`, or else the bound of weight `blocking`, in `slot`: a rank-one update."""
    normal, products, edges = basis.per_unknown, basis.per_edge, basis.edges
    for j in range(len(normal)):
        normal[j] = -1.0 if piece < 0 and j == blocking else 0.0
    if piece >= 0:
        _add_normal(terms, piece, 1.0, normal)
        terms.values[piece] = 0.0
        basis.ties[terms.owners[piece]] += 1
    _along_edges(basis, normal, products)
    for j in range(len(edges)):
        entry = -edges[j, slot] / products[slot]
        if entry != 0:
            for k in range(len(products)):
                edges[j, k] += entry * products[k]
            edges[j, slot], basis.slots[j] = entry, -1
    basis.held[slot] = piece if piece >= 0 else _BOUND
    if piece < 0:
        for k in range(len(products)):
            edges[blocking, k] = 1.0 if k == slot else 0.0
        basis.point[blocking], basis.slots[blocking] = 0.0, slot


def _remove_perturbation(terms: Terms, basis: _Basis) -> None:
    """Move to where the held pieces are truly zero, which also undoes the drift of rounding."""
    normal, point = basis.per_unknown, basis.point
    for k in range(len(basis.held)):
        if basis.held[k] >= 0:
            for j in range(len(point)):
                normal[j] = 0.0
            _add_normal(terms, basis.held[k], 1.0, normal)
            value = 0.0
            for j in range(len(point)):
                value += normal[j] * point[j]
            for j in range(len(point)):
                point[j] += value * basis.edges[j, k]


def _lower_bound(terms: Terms, basis: _Basis, reach: float) -> float:
    """The dual objective. Multipliers made feasible give a linear function below the whole one."""
    _along_edges(basis, terms.gradient, basis.slopes)
    for k in range(len(basis.held)):
        if basis.held[k] >= 0:
            term = terms.owners[basis.held[k]]
            multiplier = min(max(basis.slopes[k], 0.0), terms.costs[term])
            terms.costs[term] -= multiplier
            _add_normal(terms, basis.held[k], multiplier, terms.gradient)
    lowest = math.inf
    for j in range(len(basis.held)):
        lowest = min(lowest, terms.gradient[j])
    return float(lowest - reach * abs(terms.gradient[len(basis.held)]))


_HELPERS: tuple[Callable[..., object], ...] = (
    *(_hold_point, _along_edges, _find_multipliers, _choose_edge, _turn_edge, _add_normal),
    *(_pass_kink, _set_out, _find_rates, _next_kink, _search, _gather_kinks, _sift_down, _move),
    *(_exchange, _remove_perturbation, _lower_bound),
)
