"""The models' probabilities as they are, their mean, and the class frequencies."""

from collections.abc import Iterator, Sequence

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import Notice, show_all
from stackweights.core.target import Prediction
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import RuleFormula
from stackweights.methods.method import Fitted
from stackweights.methods.rescaling import fit_scaling
from stackweights.methods.rules import average_of, fit_base_rate, model_probabilities
from stackweights.problems.problem import Baselines


class ClassBaselines(Baselines):
    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self._scaling = fit_scaling(data)

    def mean_of(self, models: Sequence[int]) -> Fitted:
        return Fitted(average_of(models, self._scaling))

    def base_rate(self) -> Fitted:
        return fit_base_rate(self.data)

    def alone(self, model: int, rows: Dataset) -> Prediction:
        return Prediction(model_probabilities(rows, model, self._scaling))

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
