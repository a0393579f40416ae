"""All that prediction needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Expected, Mask, Scores
from stackweights.core.errors import InputError
from stackweights.core.target import Label, Prediction, Target
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import Formula, apply_in_blocks
from stackweights.formulas.gaps import Gaps


@dataclass(frozen=True, eq=False)
class Recipe:
    models: tuple[str, ...]
    score_types: tuple[str, ...]
    target: Target
    formula: Formula
    decision: Decision = field(default_factory=Decision)
    gaps: Gaps | None = None  # None in a combiner of 0.1.0
    skips: bool = False  # whether NaN and null are gaps, and not errors
    abstain: Label | None = None  # a further value that stands for a gap
    layout: str | None = None  # of the fit's scores

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.target.classes

    @cached_property
    def required_models(self) -> tuple[str, ...]:
        return tuple(self.models[j] for j in np.flatnonzero(self.formula.used()))

    @cached_property
    def consulted(self) -> Mask:
        """[M] the models whose scores are read."""
        return (
            self.gaps.consulted(self.formula) if self.skips and self.gaps else self.formula.used()
        )

    def expects(self) -> Expected:
        """For reading the scores of a prediction."""
        read = frozenset(self.models[j] for j in np.flatnonzero(self.consulted))
        needed, optional = (frozenset[str](), read) if self.skips else (read, frozenset[str]())
        return Expected(
            self.classes, self.target.positive, self.models, None, needed, optional, self.skips
        )

    def skipping(self, skips: bool) -> "Recipe":
        if skips and self.gaps is None:
            message = (
                "This combiner is from a release that took no gaps. Fit it again to use «missing»."
            )
            raise InputError("invalid_value", message, "missing")
        return self if skips == self.skips else replace(self, skips=skips)

    def predict(self, scores: Scores) -> Prediction:
        if scores.present is None or self.gaps is None:
            ranked, values = apply_in_blocks(self.formula, scores)
        else:
            ranked, values = self.gaps.apply(self.formula, scores)
        if not self.classes:
            return Prediction(values)
        return Prediction(values, self.decision.decide(ranked, values, self.target))
