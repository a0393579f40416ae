"""Forward selection of models, by what each adds to a least-squares fit over all labels."""

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.probabilities import normalise
from stackweights.formulas.multilabel.rule import LabelRule
from stackweights.methods.forward import LeastSquaresSelection, Step
from stackweights.methods.method import Fitted
from stackweights.methods.multilabel.calibration import (
    calibrate,
    filled_chances,
    fit_chances,
    with_thresholds,
)

_SAMPLE_CELLS = 500_000


class LabelSelection(LeastSquaresSelection):
    def __init__(self, data: Dataset) -> None:
        self._sample = sample = data.thinned(_SAMPLE_CELLS, fewest_rows=500)
        self._chances, roots = fit_chances(sample), np.sqrt(sample.weights)[:, None]
        each = filled_chances(sample, self._chances).swapaxes(0, 1)
        flat = ((each - (sample.weights @ each)[:, None]) * roots).reshape(data.n_models, -1)
        gram, truth = flat @ flat.T, (sample.labels * roots).ravel()
        gram += np.diag(np.diag(gram) / data.effective_rows + 1e-12)
        super().__init__(gram, flat @ truth, float(truth @ truth))

    def fitted(self, step: Step) -> Fitted:
        rule = LabelRule("mean", normalise(step.weights), self._chances.select(step.columns))
        sample = self._sample.select(step.columns)
        return with_thresholds(calibrate(rule, sample), {}, sample)
