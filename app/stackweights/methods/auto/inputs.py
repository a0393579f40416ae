"""The models that carry signal, and their scores as the solvers want them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, row_blocks
from stackweights.core.probabilities import softmax, to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.formulas.calibration import Calibration
from stackweights.methods.auto.groups import independent_rows, likeness_within_groups
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.rescaling import fit_scaling, rebalancing_offsets, signal_of
from stackweights.methods.rules import model_probabilities

_SAMPLE_CELLS = 200_000
_FLOOR = 1e-3
# A model without clear signal is still kept when it has this share of the best model's.
_SIGNAL_SHARE = 0.05
_SMALLEST_EXPONENT = 0.02
_PULL_OF_STRENGTH = 2.5


@dataclass(frozen=True, eq=False)
class Inputs:
    """Every array but `scaling` is over the `K` kept models, best first."""

    data: Dataset
    scaling: Scaling
    columns: Indices  # [K] positions among the data's models
    exponents: Floats  # [K] that calibrate each model on its own
    centre: Floats  # [K] the weights to shrink toward
    floor: float  # added to probabilities before a logarithm
    independent_rows: float
    has_signal: bool  # whether any model clearly beats the class frequencies

    @property
    def counts(self) -> Floats:
        """[n] how many rows each is worth."""
        return self.data.weights * self.independent_rows

    def probabilities(self, rows: slice, columns: Indices) -> Floats:
        """[rows, columns, N]"""
        types = [self.data.score_types[j] for j in columns]
        scores = self.data.scores[rows].take(columns, axis=1)
        return to_probabilities(scores, types, self.scaling.select(columns))

    def by_class(self, columns: Indices, transform: Callable[[Floats], Floats]) -> Floats:
        """[N, columns, n] from a function of probabilities in that layout, block by block."""
        result = np.empty((self.data.n_classes, len(columns), self.data.n_rows))
        for rows in row_blocks(self.data.scores):
            result[:, :, rows] = transform(self.probabilities(rows, columns).T.copy())
        return result


def prepare(data: Dataset, strengths: Mapping[str, float]) -> Inputs:
    sample = data.thinned(_SAMPLE_CELLS, fewest_rows=1_000)
    # A class of one row in a thousand has probabilities that a fixed floor would drown.
    floor = _FLOOR * float(np.clip(10 * data.class_shares[data.class_shares > 0].min(), 1e-4, 1))
    scaling = fit_scaling(sample)
    each = to_probabilities(sample.scores, sample.score_types, scaling)
    likeness = likeness_within_groups(sample, each)
    rows = independent_rows(sample, likeness)
    exponents, signals = np.empty((2, data.n_models))
    for j, kind in enumerate(data.score_types):
        calibration, signals[j] = _calibrate(each[:, j], floor, sample, rows)
        if kind in ("probability", "percent"):
            offsets = rebalancing_offsets(each[:, j], calibration, sample, floor)
            if offsets is not None:
                scaling.offsets[j] = offsets
                moved = model_probabilities(sample, j, scaling)
                calibration, signals[j] = _calibrate(moved, floor, sample, rows)
        exponents[j] = calibration.scale
    # The best of M noise models gains about log(M) by chance.
    is_clear = signals > 2 + np.log(data.n_models)
    columns = np.argsort(-signals, kind="stable")
    if is_clear.any():
        columns = columns[(is_clear | (signals > _SIGNAL_SHARE * signals.max()))[columns]]
    else:
        exponents = np.ones(data.n_models)
    favour = np.array([strengths.get(data.models[j], 0.0) for j in columns])
    exponents = np.maximum(exponents[columns], _SMALLEST_EXPONENT)
    return Inputs(
        data,
        scaling,
        columns,
        exponents,
        softmax(_PULL_OF_STRENGTH * favour),
        floor,
        independent_rows(data, likeness),
        bool(is_clear.any()),
    )


def _calibrate(
    probabilities: Floats, floor: float, data: Dataset, rows: float
) -> tuple[Calibration, float]:
    """One model's calibration, and the summed log loss that it saves over the class frequencies."""
    logs = np.log(floor + probabilities)
    calibration = fit_calibration(logs, data, effective_rows=rows)
    return calibration, signal_of(calibration.apply(logs), data) * rows
