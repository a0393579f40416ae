"""The models' probabilities as they are, their mean, and the class frequencies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import Notice, show_all
from stackweights.core.probabilities import to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.core.target import Prediction
from stackweights.formulas.calibration import Calibration
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import CALIBRATION_FLOOR, RuleFormula
from stackweights.methods.gaps import fit_filling, with_doubts
from stackweights.methods.method import Fitted
from stackweights.methods.rescaling import fit_scaling
from stackweights.methods.rules import (
    average_of,
    calibrate_rule,
    fit_base_rate,
    model_probabilities,
)
from stackweights.problems.problem import Baselines

_MOST_KEPT_CELLS = 4_000_000
# A voter below chance keeps its order of the classes.
_LEAST_SCALE = 1e-6


class ClassBaselines(Baselines):
    @cached_property
    def _scaling(self) -> Scaling:
        return fit_scaling(self.data)

    @cached_property
    def _each(self) -> Floats:
        """[n, M, N] probabilities, which the metrics and the report each ask for."""
        return to_probabilities(self.data.scores, self.data.score_types, self._scaling)

    def mean_of(self, models: Sequence[int]) -> Fitted:
        formula = average_of(models, self._scaling)
        if all(self.data.score_types[j] == "vote" for j in models):
            # A unanimous vote is no claim of certainty, and must not be charged as one.
            if len(models) > 1:
                return Fitted(calibrate_rule(formula, self.data.scored()))
            return Fitted(replace(formula, calibration=self._by_accuracy(models[0])))
        return Fitted(formula)

    def _by_accuracy(self, voter: int) -> Calibration:
        """Gives the class that is voted for the voter's accuracy as its probability."""
        own, n_classes = self.data.select([voter]).scored(), self.data.n_classes
        hits = own.effective_rows * (own.weights @ own.scores[np.arange(own.n_rows), 0, own.labels])
        odds = (hits + 0.5) * (n_classes - 1) / (own.effective_rows - hits + 0.5)
        scale = np.log(odds) / np.log1p(1 / CALIBRATION_FLOOR)
        return Calibration(max(float(scale), _LEAST_SCALE), np.zeros(n_classes))

    def base_rate(self) -> Fitted:
        return fit_base_rate(self.data)

    def alone(self, model: int, rows: Dataset) -> Prediction:
        if rows is self.data and rows.scores.size <= _MOST_KEPT_CELLS:
            own = self._each[:, model]
        else:
            own = model_probabilities(replace(rows, present=None), model, self._scaling)
        if rows.score_types[model] == "vote":
            own = self._by_accuracy(model).apply(np.log(own + CALIBRATION_FLOOR))
        if rows.present is not None:
            own = np.where(rows.present[:, [model]], own, self.base_values)
        return Prediction(own)

    def for_outages(self, fitted: Fitted, importance: Floats, spares: Sequence[int]) -> Gaps:
        gaps, data = super().for_outages(fitted, importance, spares), self.data
        if fitted.formula.leaves_gaps_out:
            return gaps
        if data.present is None:
            filling = fit_filling(data, sorted(spares, key=lambda j: -float(importance[j])))
            gaps = replace(gaps, filling=filling)
        return with_doubts(gaps, fitted.formula, data, importance)

    def warnings(self, fitted: Fitted) -> Iterator[Notice]:
        formula = fitted.formula
        is_off = self._scaling.offsets.any(axis=1) & formula.used()
        is_vote = isinstance(formula, RuleFormula) and formula.rule == "vote"
        if is_off.any() and (is_vote or isinstance(formula, LinearFormula)):
            names = show_all(self.data.models[j] for j in np.flatnonzero(is_off))
            yield Notice(
                "off_centre_margins",
                f"Model {names} has margins that do not part the classes at 0, and method "
                f"{fitted.method['name']} takes scores as given. Centre them, or use auto.",
            )
