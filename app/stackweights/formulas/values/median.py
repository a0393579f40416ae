"""The formula of the kind `median_of_values`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula
from stackweights.formulas.graph import Node, median
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.values.arithmetic import (
    PROBLEMS,
    Finish,
    median_of,
    uncrossed,
    uncrossed_node,
    widened,
)


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class MedianOfValues(Formula):
    """At each level, the median of the members that scored the row."""

    kind: ClassVar[str] = "median_of_values"
    problems: ClassVar[tuple[str, ...]] = PROBLEMS

    members: Mask  # [M]
    finish: Finish

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        own = scores.select(np.flatnonzero(self.members))
        return self.finish.apply(median_of(uncrossed(own.values), own.present))

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        return self.finish.graph(median(uncrossed_node(given.scores), given.present))

    def used(self) -> Mask:
        return self.members

    def influence(self, data: Dataset) -> Floats:
        return self.members.astype(np.float64)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, members=widened(self.members, columns, n_models))

    def to_dict(self) -> dict[str, Any]:
        return {"members": self.members.tolist(), **self.finish.to_dict()}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        members = fields.array("members", (n_models,)) != 0
        return cls(members, Finish.from_fields(fields))
