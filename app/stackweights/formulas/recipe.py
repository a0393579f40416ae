"""All that prediction needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Expected, Indices, Mask, Scores
from stackweights.core.errors import InputError
from stackweights.core.target import Label, Prediction, Target
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import Formula, apply_in_blocks
from stackweights.formulas.gaps import Gaps

_MANY_MODELS = 32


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
    def given_types(self) -> dict[str, str]:
        return self.target.given_types(self.models, self.score_types)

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
        return self._expected

    @cached_property
    def _expected(self) -> Expected:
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
        return self if skips == self.skips else self._opposite

    @cached_property
    def _opposite(self) -> "Recipe":
        return replace(self, skips=not self.skips)

    @cached_property
    def reads_few(self) -> bool:
        """Whether most of a large pool goes unread, so that `narrowed` pays."""
        return _MANY_MODELS <= len(self.models) >= 2 * int(np.count_nonzero(self.consulted))

    @cached_property
    def narrowed(self) -> tuple["Recipe", Indices]:
        """The same over the models that are read, and where those are among `models`.

        One unused model stays, as the place to which `widen` sends all the others' zeros.
        """
        kept, spare = self.consulted.copy(), int(self.consulted.argmin())
        kept[spare] = True
        columns = np.flatnonzero(kept)
        places = np.searchsorted(columns, np.where(kept, np.arange(len(kept)), spare))
        narrow = replace(
            self,
            models=tuple(self.models[j] for j in columns),
            score_types=tuple(self.score_types[j] for j in columns),
            formula=self.formula.widen(places, len(columns)),
            gaps=self.gaps and self._narrowed_gaps(self.gaps, places, len(columns)),
        )
        return narrow, columns

    def _narrowed_gaps(self, gaps: Gaps, places: Indices, size: int) -> Gaps:
        filling = gaps.filling and gaps.filling.among(np.flatnonzero(self.consulted))
        return replace(gaps, filling=filling).widen(places, size)

    def predict(self, scores: Scores) -> Prediction:
        if scores.present is None or self.gaps is None:
            ranked, values = apply_in_blocks(self.formula, scores)
        else:
            ranked, values = self.gaps.apply(self.formula, scores)
        values = np.ascontiguousarray(values)  # as callers' own libraries expect
        if not self.classes:
            return Prediction(values)
        return Prediction(values, self.decision.decide(ranked, values, self.target))
