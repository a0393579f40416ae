"""The graph's operations as scalar SQL, in the dialect that SQLite, Postgres and DuckDB share.

A node becomes a `[model, class]` array of terms. Constants stay numbers, and fold away.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.formulas.graph import Node

# Postgres raises an error where a result underflows to zero. So no score, power or factor is
# allowed to be tiny without being zero, and then no product of them can underflow.
_GRAIN = "1e-100"
_LOWEST_EXPONENT = -250
_SMALLEST_FACTOR = 1e-50
# SQLite limits the depth of an expression, and a flat sum is as deep as it is long.
_LONGEST_SUM = 16
# Neither GREATEST nor a scalar MAX is in both dialects. CASE is fast, but quadratic in size.
_MOST_COMPARED = 4


class Binding(IntEnum):
    LOOSE = 0
    SUM = 1
    PRODUCT = 2
    TIGHT = 3


@dataclass(eq=False, slots=True)
class Expression:
    """`template` has a `{}` for each part. A part that binds less than `needs` gets brackets."""

    template: str
    parts: tuple["Term", ...] = ()
    binding: Binding = Binding.TIGHT
    needs: Binding = Binding.LOOSE
    name: str | None = None
    per_score: bool = False  # whether there is one for every model and class

    @property
    def operands(self) -> list["Expression"]:
        return [part for part in self.parts if isinstance(part, Expression)]


Term = Expression | float


def verbatim(sql: str, name: str | None = None) -> Expression:
    return Expression(sql.replace("{", "{{").replace("}", "}}"), name=name)


def score(given: Expression) -> Expression:
    """A score as a double, with a tiny one rounded to zero or to a safe size."""
    return Expression(
        f"(CAST({{}} AS DOUBLE PRECISION) + {_GRAIN} - {_GRAIN})", (given,), name="score"
    )


def add(*terms: Term) -> Term:
    kept = [term for term in terms if term != 0]
    if len(kept) <= 1 or all(isinstance(term, float) for term in kept):
        return kept[0] if len(kept) == 1 else sum((t for t in kept if isinstance(t, float)), 0.0)
    if len(kept) > _LONGEST_SUM:
        starts = range(0, len(kept), _LONGEST_SUM)
        return add(*(add(*kept[start : start + _LONGEST_SUM]) for start in starts))
    return Expression(" + ".join(["{}"] * len(kept)), tuple(kept), Binding.SUM, Binding.PRODUCT)


def subtract(left: Term, right: Term) -> Term:
    return Expression("{} - {}", (left, right), Binding.SUM, Binding.PRODUCT)


def multiply(left: Term, right: Term) -> Term:
    if left == 0 or (isinstance(right, float) and abs(right) < _SMALLEST_FACTOR):
        return 0.0
    if right == 1:
        return left
    return Expression("{} * {}", (left, right), Binding.PRODUCT, Binding.TIGHT)


def _divide(left: Term, right: Term) -> Term:
    return Expression("{} / {}", (left, right), Binding.PRODUCT, Binding.TIGHT)


def _exp(power: Term) -> Term:
    template = f"CASE WHEN {{}} < {_LOWEST_EXPONENT} THEN 0.0 ELSE EXP({{}}) END"
    return Expression(template, (power, power))


def _where(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if isinstance(condition, float):
        return chosen if condition else otherwise
    if chosen == otherwise:
        return chosen
    template = "CASE WHEN {} THEN {} ELSE {} END"
    if isinstance(chosen, float) and isinstance(otherwise, float):
        # Postgres would go on in its slow decimal type.
        template = f"CAST({template} AS DOUBLE PRECISION)"
    return Expression(template, (condition, chosen, otherwise))


def _extreme(function: str, sign: str, terms: Sequence[Term]) -> Term:
    if len(terms) == 1:
        return terms[0]
    if len(terms) > _MOST_COMPARED:
        return _over_rows(terms, f"SELECT {function}(x) FROM listed")
    template, parts = "CASE", []
    for index, term in enumerate(terms[:-1]):
        rivals = terms[index + 1 :]
        template += f" WHEN {' AND '.join([f'{{}} {sign} {{}}'] * len(rivals))} THEN {{}}"
        parts += [*(side for rival in rivals for side in (term, rival)), term]
    return Expression(f"{template} ELSE {{}} END", (*parts, terms[-1]))


def _median(terms: Sequence[Term]) -> Term:
    middle = f"ORDER BY 1 LIMIT {2 - len(terms) % 2} OFFSET {(len(terms) - 1) // 2}"
    return _over_rows(terms, f"SELECT AVG(x) FROM (SELECT x FROM listed {middle}) AS middle")


def _median_of_present(terms: Sequence[Term], present: Sequence[Term]) -> Term:
    pairs = zip(present, terms, strict=True)
    kept = [Expression("CASE WHEN {} > 0 THEN {} END", pair) for pair in pairs]
    ranked = "ROW_NUMBER() OVER (ORDER BY x) AS place, COUNT(*) OVER () AS size"
    return _over_rows(
        kept,
        f"SELECT COALESCE(AVG(x), 0) FROM (SELECT x, {ranked} FROM listed WHERE x IS NOT NULL) "
        "AS ranked WHERE 2 * place BETWEEN size AND size + 2",
    )


def _sorted(terms: Sequence[Term]) -> list[Term]:
    query = "SELECT x FROM listed ORDER BY 1 LIMIT 1 OFFSET"
    return [_over_rows(terms, f"{query} {place}") for place in range(len(terms))]


def _over_rows(terms: Sequence[Term], query: str) -> Term:
    """Unlike a function's arguments, rows may be as many as there are."""
    rows = ", ".join(["({})"] * len(terms))
    return Expression(f"(WITH listed(x) AS (VALUES {rows}) {query})", tuple(terms))


_ELEMENTWISE: dict[str, Callable[..., Term]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": _divide,
    "exp": _exp,
    "log": lambda term: Expression("LN({})", (term,)),
    "at_least": lambda left, right: Expression("{} >= {}", (left, right), Binding.LOOSE),
    "where": _where,
}
_REDUCTIONS: dict[str, Callable[[Sequence[Term]], Term]] = {
    "sum": lambda terms: add(*terms),
    "max": lambda terms: _extreme("MAX", ">=", terms),
    "min": lambda terms: _extreme("MIN", "<=", terms),
    "median": _median,
}


def translate(node: Node, operands: list[NDArray[Any]]) -> NDArray[Any]:
    """The node's terms, from its operands' terms."""
    if node.value is not None:
        return node.value.astype(np.float64).astype(object)
    if node.operation == "take":
        return operands[0][list(node.positions)]
    if node.operation == "contract":
        flat = operands[0].ravel()
        terms = [add(*map(multiply, flat, weights)) for weights in operands[1].T]
    elif node.operation == "sort":
        terms = [term for line in operands[0] for term in _sorted(line.tolist())]
    elif node.operation == "median" and len(operands) == 2:
        terms = [_median_of_present(line, operands[1][:, 0].tolist()) for line in operands[0].T]
    elif node.axis is not None:
        lines = np.moveaxis(operands[0], node.axis - 1, -1)
        terms = [_REDUCTIONS[node.operation](line.tolist()) for line in lines]
    else:
        terms = [_ELEMENTWISE[node.operation](*cell) for cell in np.broadcast(*operands)]
    return np.array(terms, dtype=object).reshape(node.shape)
