"""The fixed rules, the weighted vote and the best single model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.probabilities import normalise, to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.formulas.calibration import Calibration
from stackweights.formulas.decision import Decision, Offsets
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import CALIBRATION_FLOOR, RuleFormula
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.rescaling import fit_scaling
from stackweights.metrics.classification.accuracy import Accuracy
from stackweights.metrics.metric import Metric

FIXED_RULES = ("equal", "product", "max", "min", "median", "vote")


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    fields = Fields(options, "method", allowed=() if name in FIXED_RULES else ("calibrate",))
    if name in FIXED_RULES:
        return FixedRule(name)
    return (BestSingle if name == "best_single" else WeightedVote)(fields.flag("calibrate", True))


@dataclass(frozen=True)
class FixedRule:
    name: str

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        rule = "mean" if self.name == "equal" else self.name
        weights = np.full(data.n_models, 1 / data.n_models)
        return Fitted(RuleFormula(rule, weights, fit_scaling(data)), {"name": self.name})


@dataclass(frozen=True)
class WeightedVote:
    """Each model's vote counts in proportion to its out-of-fold accuracy."""

    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        scaling = Scaling.neutral(data.n_models, data.n_classes)
        own_rows = (data.select([j]).scored() for j in range(data.n_models))
        accuracies = np.array([Accuracy().score(one, one.scores[:, 0]) for one in own_rows])
        formula = RuleFormula("vote", normalise(accuracies), scaling)
        if not self.calibrate:
            return Fitted(formula, {"name": "weighted_vote", "calibrate": False})
        return Fitted(calibrate_rule(formula, data), {"name": "weighted_vote"})


@dataclass(frozen=True)
class BestSingle:
    """The model that scores best on the metric."""

    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        scaling = fit_scaling(data)
        scores = score_models(data, context.metric, scaling)
        best = best_model(scores, context.metric, range(data.n_models))
        formula = average_of([best], scaling)
        if not self.calibrate:
            return Fitted(formula, {"name": "best_single", "calibrate": False})
        own = calibrate_rule(average_of([0], scaling.select([best])), data.select([best]).scored())
        formula = replace(formula, calibration=own.calibration)
        return Fitted(formula, {"name": "best_single"}, most_probable(data))


def most_probable(data: Dataset) -> Decision:
    """A calibration moves the classes, so the highest share may not be the most probable."""
    return Offsets(np.zeros(data.n_classes))


def fit_base_rate(data: Dataset) -> Fitted:
    """The class frequencies for every row. Half a row keeps an unseen class's loss finite."""
    rows = data.effective_rows if data.n_rows else 0.0
    counts = data.class_shares * rows + 0.5 * (data.class_shares == 0)
    formula = LinearFormula(np.zeros(data.n_models), Calibration(1.0, np.log(counts)))
    return Fitted(formula, {}, most_probable(data))


def average_of(models: Sequence[int], scaling: Scaling) -> RuleFormula:
    """The plain mean of these models' probabilities."""
    weights = np.zeros(len(scaling))
    weights[list(models)] = 1 / len(models)
    return RuleFormula("mean", weights, scaling)


def best_model(scores: Floats, metric: Metric, among: Sequence[int]) -> int:
    """The first model with the best of the [M] scores."""
    return (max if metric.higher_is_better else min)(among, key=lambda j: float(scores[j]))


def score_models(data: Dataset, metric: Metric, scaling: Scaling) -> Floats:
    """[M] each model's own score, in the metric's natural sign."""
    return np.array(
        [metric.score(data, model_probabilities(data, j, scaling)) for j in range(data.n_models)]
    )


def model_probabilities(data: Dataset, model: int, scaling: Scaling) -> Floats:
    """[n, N] one model's scores as probabilities, with the class shares in its gaps."""
    one = slice(model, model + 1)
    own = to_probabilities(data.scores[:, one], data.score_types[one], scaling.select([model]))
    if data.present is None or data.filled is not None:
        return own[:, 0]
    return np.where(data.present[:, one], own[:, 0], data.class_shares)


def calibrate_rule(formula: RuleFormula, data: Dataset) -> RuleFormula:
    """Add a calibration. A rule learns so little that its out-of-fold scores serve as held-out."""
    sample = data.thinned(2_000_000)
    shares, _ = apply_in_blocks(formula, sample.given)
    return replace(formula, calibration=fit_calibration(np.log(shares + CALIBRATION_FLOOR), sample))
