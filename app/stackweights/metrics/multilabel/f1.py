"""The mean of each label's F1. As in scikit-learn, one that is never true or called scores 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.formulas.decision import Decision
from stackweights.formulas.multilabel.thresholds import LabelThresholds
from stackweights.metrics.confusion import ratio
from stackweights.metrics.metric import METRICS, Metric, Needs, Scorer, Trial

_ROUNDS = 8


@METRICS.add
class LabelF1(Metric):
    problem = "multilabel"
    name = "f1"
    title = "F1"
    aliases: tuple[str, ...] = ("f1_macro", "macro_f1", "f1_score")
    higher_is_better = has_decision_rule = True
    needs: Needs = "labels"

    def by_label(self, hits: Floats, true: Floats, called: Floats) -> Floats:
        """[L] from each label's correct, true and predicted weight."""
        return ratio(2 * hits, true + called)

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        called = values >= 0.5 if decided is None else decided
        return float(self._scores(truth.weights, truth.labels, called).mean())

    def scorer(self, trial: Trial) -> Scorer:
        if not trial.is_blind:
            return super().scorer(trial)
        # What guessing reaches. Never naming a label would score below noise.
        truth = trial.truth
        shares = np.tile(truth.weights @ truth.labels, (len(truth.labels), 1))
        guess = self.fit_decision(shares, truth).decide(shares, shares, truth.target)
        return lambda weights: self.score(trial.weighted(weights), shares, guess)

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        """The best threshold on a calibrated probability is half the F1 that it reaches.

        The probabilities stand in for the labels, of which a rare one has too few.
        """
        thresholds = np.zeros(values.shape[1])
        for _ in range(_ROUNDS):
            thresholds = self._scores(truth.weights, values, values >= thresholds) / 2
        return LabelThresholds(np.where(truth.labels.any(axis=0), thresholds, 0.5))

    def _scores(self, weights: Floats, true: NDArray[Any], called: NDArray[Any]) -> Floats:
        return self.by_label(weights @ (true * called), weights @ true, weights @ called)
