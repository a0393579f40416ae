"""The formula of the kind `guarded_pool`, which `auto` fits."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import (
    MODELS,
    SAFE_EXPONENT,
    Node,
    constant,
    exp,
    log,
    maximum,
    minimum,
    where,
)
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.values.arithmetic import (
    PROBLEMS,
    Finish,
    uncrossed,
    uncrossed_node,
    weigh,
    widened,
)
from stackweights.formulas.values.correction import Correction
from stackweights.formulas.values.guard import Guard, pack_of

# Just off halfway, where means of whole numbers often land and runtimes would round differently.
_ROUNDS_UP_FROM = 0.5 - 1e-7


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class GuardedPool(Formula):
    """The row's median, plus a weighted mean of the guarded deviations from it, plus a correction.

    Every array but `members` covers the members only.
    """

    kind: ClassVar[str] = "guarded_pool"
    problems: ClassVar[tuple[str, ...]] = PROBLEMS

    members: Mask  # [M]
    guard: Guard
    shares: Floats  # what is left under 1 is the median's
    correction: Correction
    finish: Finish
    on_log_scale: bool = False  # whether all this is done to log(1 + score)
    lines: Floats | None = None  # [2, members] slopes and intercepts, applied first
    grades: Floats | None = None  # rising; the result is rounded to the nearest

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        own = scores.select(np.flatnonzero(self.members))
        values = uncrossed(own.values)
        values = np.log1p(np.maximum(values, 0)) if self.on_log_scale else values
        values = aligned(values, self.lines)
        pack = self.guard.fill(self.guard.clip(pack_of(values, own.present)), own.present)
        pool = pack.centre + weigh(pack.deviations, self.shares)
        pool += self.correction.apply(pack, pool)[:, :, 0]
        pool = np.expm1(np.minimum(pool, SAFE_EXPONENT)) if self.on_log_scale else pool
        if self.grades is not None:
            pool = self.grades[np.searchsorted(_cuts(self.grades), pool, side="right")]
        return self.finish.apply(pool)

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        values = uncrossed_node(given.scores)
        values = log(maximum(values, 0) + 1).named("logs") if self.on_log_scale else values
        if self.lines is not None:
            slopes, shifts = self.lines[:, :, None]
            values = values * constant(slopes, "slopes") + constant(shifts, "shifts")
            values = uncrossed_node(values) if slopes.min() < 0 else values.named("aligned")
        pack = self.guard.graph(values, given.present)
        weighted = pack.deviations * constant(self.shares[:, None], "weights")
        pool = (pack.centre + weighted.reduce("sum", MODELS)).named("pool")
        pool = (pool + self.correction.graph(pack, pool)).named("corrected")
        pool = exp(minimum(pool, SAFE_EXPONENT)) - 1 if self.on_log_scale else pool
        if self.grades is not None:
            reached = pool >= constant(_cuts(self.grades)[:, None], "cuts")
            grades = where(reached, constant(self.grades[1:, None], "grades"), self.grades[0])
            pool = grades.reduce("max", MODELS)
        return self.finish.graph(pool)

    def used(self) -> Mask:
        return self.members

    def influence(self, data: Dataset) -> Floats:
        """Each model's weight at the curve's mean slope. The median's is shared out evenly."""
        curve = self.correction.curve[:, 0]
        slope = 1 + np.cumsum(curve).mean()
        weights = slope * self.shares + self.correction.signed[:, 0]
        weights += (slope - weights.sum()) / len(weights)
        sizes = np.maximum(np.abs(weights), 1e-12)
        return spread_out(sizes, np.flatnonzero(self.members), len(self.members))

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, members=widened(self.members, columns, n_models))

    def to_dict(self) -> dict[str, Any]:
        correction = self.correction
        terms = ("signed", "curve", "intercept", "by_spread", "by_width")
        return {
            "members": self.members.tolist(),
            "guard": {name: array.tolist() for name, array in vars(self.guard).items()},
            "shares": self.shares.tolist(),
            "correction": {
                "middle": correction.middle,
                "knots": correction.knots.tolist(),
                "widest": correction.widest,
                **{name: getattr(correction, name)[:, 0].tolist() for name in terms},
            },
            "on_log_scale": self.on_log_scale,
            **({} if self.lines is None else {"lines": self.lines.tolist()}),
            **({} if self.grades is None else {"grades": self.grades.tolist()}),
            **self.finish.to_dict(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        members, width = fields.array("members", (n_models,)) != 0, target.width
        count = int(members.sum())
        return cls(
            members,
            _read_guard(fields.nested("guard"), count, width),
            fields.array("shares", (count,)),
            _read_correction(fields.nested("correction"), count, width),
            Finish.from_fields(fields),
            fields.flag("on_log_scale", False),
            fields.array("lines", (2, count)) if "lines" in fields else None,
            _read_rising(fields, "grades", fewest=2) if "grades" in fields else None,
        )


def aligned(values: Floats, lines: Floats | None) -> Floats:
    return values if lines is None else uncrossed(values * lines[0, :, None] + lines[1, :, None])


def _cuts(grades: Floats) -> Floats:
    return grades[:-1] + _ROUNDS_UP_FROM * np.diff(grades)


def _read_guard(fields: Fields, count: int, width: int) -> Guard:
    shares = fields.array("shares", (count,))
    if shares.min(initial=0) < 0 or shares.sum() >= 1:
        fields.refuse("shares", "They cannot be negative, and must sum to less than 1.")
    floor, reach = fields.array("floor", (width,)), fields.array("reach", (count,))
    for name, sizes in (("floor", floor), ("reach", reach)):
        if sizes.min(initial=0) < 0:
            fields.refuse(name, "It cannot be negative.")
    return Guard(floor, reach, fields.array("usual", (count, width)), shares)


def _read_correction(fields: Fields, count: int, width: int) -> Correction:
    fields.require("middle", "widest")
    knots = _read_rising(fields, "knots", fewest=1)
    sizes = {"signed": count, "curve": 1 + len(knots)}
    sizes |= dict.fromkeys(("intercept", "by_spread", "by_width"), width)
    return Correction(
        fields.integer("middle", 0, maximum=width - 1),
        knots,
        fields.number("widest", 0.0),
        *(fields.array(name, (size,))[:, None] for name, size in sizes.items()),
    )


def _read_rising(fields: Fields, name: str, fewest: int) -> Floats:
    values = fields.array(name)
    if values.ndim != 1 or not fewest <= len(values) <= 100 or (np.diff(values) < 0).any():
        fields.refuse(name, f"Give {fewest} to 100 numbers in rising order.")
    return values
