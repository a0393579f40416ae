"""The few array operations that every export target translates.

A value is `[row, model, class]`. The last two axes may have length 1, and broadcast as in numpy.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

MODELS, CLASSES = 1, 2
# Within ± this, `exp` is exact in every target and a ratio of two powers cannot underflow.
SAFE_EXPONENT = 200

Reduction = Literal["sum", "max", "min", "median"]
Elementwise = Literal["add", "subtract", "multiply", "divide", "exp", "log", "at_least", "where"]
Operation = Literal["scores", "constant", "contract", "sort", "take"] | Reduction | Elementwise


@dataclass(eq=False)
class Node:
    operation: Operation
    operands: tuple["Node", ...]
    shape: tuple[int, ...]  # without the rows
    value: NDArray[Any] | None = None  # of a constant
    axis: int | None = None  # of a reduction
    positions: tuple[int, ...] = ()  # of `take`
    name: str | None = None  # what generated code calls it

    def named(self, name: str) -> Self:
        self.name = name
        return self

    def __add__(self, other: "Node | float") -> "Node":
        return _elementwise("add", self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return _elementwise("subtract", self, other)

    def __mul__(self, other: "Node | float") -> "Node":
        return _elementwise("multiply", self, other)

    def __truediv__(self, other: "Node | float") -> "Node":
        return _elementwise("divide", self, other)

    def __ge__(self, other: "Node | float") -> "Node":
        return _elementwise("at_least", self, other)

    def reduce(self, reduction: Reduction, axis: int) -> "Node":
        shape = (1, self.shape[1]) if axis == MODELS else (self.shape[0], 1)
        return Node(reduction, (self,), shape, axis=axis)


def constant(value: NDArray[Any] | float, name: str | None = None) -> Node:
    """A number, [N] values by class, or a [1 or M, 1 or N] table."""
    table = np.atleast_2d(value)
    return Node("constant", (), table.shape, table, name=name)


def exp(values: Node) -> Node:
    """Of values up to SAFE_EXPONENT. Well below its negative, a target may give 0."""
    return _elementwise("exp", values)


def log(values: Node) -> Node:
    return _elementwise("log", values)


def where(condition: Node, chosen: Node | float, otherwise: Node | float) -> Node:
    return _elementwise("where", condition, chosen, otherwise)


def maximum(left: Node, right: Node | float) -> Node:
    return where(left >= right, left, right)


def minimum(left: Node, right: Node | float) -> Node:
    return where(left >= right, right, left)


def median(values: Node, present: Node | None) -> Node:
    """Over the models for which [row, M, 1] `present` is 1; 0 if there is none."""
    if present is None:
        return values.reduce("median", MODELS)
    return Node("median", (values, present), (1, values.shape[1]), axis=MODELS)


def sort(values: Node) -> Node:
    """In rising order along the last axis."""
    return Node("sort", (values,), values.shape)


def take_models(values: Node, positions: Sequence[int] | NDArray[np.intp]) -> Node:
    """Those along the axis of the models, in this order; they may repeat."""
    taken = tuple(map(int, positions))
    return Node("take", (values,), (len(taken), values.shape[1]), positions=taken)


def contract(values: Node, matrix: Node) -> Node:
    """[row, 1, K]: each row, flattened model by model, times an [M·N, K] constant."""
    return Node("contract", (values, matrix), (1, matrix.shape[1]))


def _elementwise(operation: Elementwise, *operands: Node | float) -> Node:
    nodes = tuple(item if isinstance(item, Node) else constant(float(item)) for item in operands)
    return Node(operation, nodes, np.broadcast_shapes(*(node.shape for node in nodes)))


class _HasOperands(Protocol):
    @property
    def operands(self) -> Sequence[Self]: ...


Vertex = TypeVar("Vertex", bound=_HasOperands)


def count_uses(outputs: Sequence[Vertex]) -> Counter[Vertex]:
    """How often each value behind the outputs is used. Operands come before their users."""
    uses: Counter[Vertex] = Counter()

    def visit(vertex: Vertex) -> None:
        if vertex not in uses:
            for operand in vertex.operands:
                visit(operand)
        uses[vertex] += 1

    for output in outputs:
        visit(output)
    return uses


class Names:
    """Hands out each name once, numbering the repeats."""

    def __init__(self) -> None:
        self._given: Counter[str] = Counter()

    def take(self, name: str) -> str:
        self._given[name] += 1
        return name if self._given[name] == 1 else f"{name}_{self._given[name]}"
