"""The formula of the kind `ranks`: the mean of each score's rank among those of the fit."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import normalise
from stackweights.core.target import Target
from stackweights.formulas.calibration import (
    Calibration,
    calibrated,
    read_calibration,
    write_calibration,
)
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import MODELS, Node, log, where
from stackweights.formulas.graph_scores import GivenScores, shares_of
from stackweights.formulas.rule import CALIBRATION_FLOOR


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class RankFormula(Formula):
    """A rank is linear between knots, and constant beyond them. The rest is as for a mean rule."""

    kind: ClassVar[str] = "ranks"

    knots: Floats  # [M, N, K] scores as given, never falling
    ranks: Floats  # [M, N, K] from 0 to 1, equal at equal knots; all 0 for an unused model
    calibration: Calibration | None = None

    @property
    def leaves_gaps_out(self) -> bool:
        return self.calibration is None

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        totals, usable = np.zeros((self.knots.shape[1], len(scores))), scores.usable
        for j in np.flatnonzero(self.used()):
            for k, own in enumerate(scores.values[:, j].T):
                ranks = np.interp(own, self.knots[j, k], self.ranks[j, k])
                totals[k] += ranks if usable is None else ranks * usable[:, j]
        shares = normalise(totals.T.copy())
        if self.calibration is None:
            return shares, shares
        return shares, self.calibration.apply(np.log(shares + CALIBRATION_FLOOR))

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        def step(at: int) -> Node:
            """The part of one segment's rise that lies below the score."""
            low, high = self.knots[:, :, at], self.knots[:, :, at + 1]
            start, end = given.by_model(low, "start"), given.by_model(high, "end")
            width = given.by_model(np.where(high > low, high - low, 1.0), "width")
            inside = where(given.scores >= start, (given.scores - start) / width, 0)
            rise = given.by_model(self.ranks[:, :, at + 1] - self.ranks[:, :, at], "rise")
            return where(given.scores >= end, 1, inside) * rise

        def steps(first: int, end: int) -> Node:
            """Summed in halves, since databases limit the depth of an expression."""
            middle = (first + end) // 2
            return step(first) if middle == first else steps(first, middle) + steps(middle, end)

        ranks = steps(0, self.knots.shape[2] - 1) + given.by_model(self.ranks[:, :, 0], "lowest")
        counted = ranks if given.usable is None else ranks * given.usable
        shares = shares_of(counted.named("ranks").reduce("sum", MODELS).named("pooled"))
        if self.calibration is None:
            return shares, shares
        return shares, calibrated(log(shares + CALIBRATION_FLOOR), self.calibration)

    def used(self) -> Mask:
        return np.asarray(self.ranks[:, :, -1].any(axis=1))

    def influence(self, data: Dataset) -> Floats:
        return self.used().astype(np.float64)

    def widen(self, columns: Indices, n_models: int) -> Self:
        knots, ranks = (spread_out(each, columns, n_models) for each in (self.knots, self.ranks))
        return replace(self, knots=knots, ranks=ranks)

    def to_dict(self) -> dict[str, Any]:
        return {
            "knots": self.knots.tolist(),
            "ranks": self.ranks.tolist(),
            **write_calibration(self.calibration),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        fields.require("knots")
        knots = fields.array("knots")
        is_shaped = knots.ndim == 3 and knots.shape[:2] == (n_models, target.width)
        if not is_shaped or knots.shape[2] < 2 or (np.diff(knots) < 0).any():
            fields.refuse("knots", "Give two or more for each model and class, never falling.")
        ranks = fields.array("ranks", knots.shape)
        rises = np.diff(ranks, prepend=0, append=1)
        if (rises < 0).any() or rises[:, :, 1:-1][np.diff(knots) == 0].any():
            fields.refuse("ranks", "Give numbers from 0 to 1 that rise only where the knots do.")
        return cls(knots, ranks, read_calibration(fields, target.width))
