"""All that prediction needs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Scores
from stackweights.core.target import Label, Prediction, Target
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import Formula, apply_in_blocks


@dataclass(frozen=True, eq=False)
class Recipe:
    models: tuple[str, ...]
    score_types: tuple[str, ...]
    target: Target
    formula: Formula
    decision: Decision = field(default_factory=Decision)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.target.classes

    @cached_property
    def required_models(self) -> tuple[str, ...]:
        return tuple(self.models[j] for j in np.flatnonzero(self.formula.used()))

    def predict(self, scores: Scores) -> Prediction:
        ranked, values = apply_in_blocks(self.formula, scores)
        if not self.classes:
            return Prediction(values)
        return Prediction(values, self.decision.decide(ranked, values, self.target))
