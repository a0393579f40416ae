"""The models that carry signal, and their scores as the solvers want them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, row_blocks
from stackweights.core.probabilities import (
    normalise,
    softmax,
    to_probabilities,
    weighted_rows,
)
from stackweights.core.scaling import Scaling
from stackweights.formulas.calibration import Calibration
from stackweights.methods.auto.groups import independent_rows, likeness_within_groups
from stackweights.methods.rescaling import fit_scaling, rebalancing_offsets
from stackweights.solvers.pools import blocks
from stackweights.solvers.temperatures import Temperatures, fit_temperatures

MANY_CLASSES = 32
ROWS_TO_JUDGE = 100  # after which a model has had its chance to show that it is not noise

_SAMPLE_CELLS = 200_000
_FLOOR = 1e-3
_MOST_SPARSE_WEIGHTS = 64
_PRIOR_ROWS = 60.0
_CLEAR_SIGNAL = 2.0  # in summed log loss
# A model without clear signal is still kept when it has this share of the best model's.
_SIGNAL_SHARE = 0.05
_SMALLEST_EXPONENT = 0.02
_PULL_OF_STRENGTH = 2.5
_WILD = 5.0  # times the size that nine in ten of a model's margins are within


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

    @property
    def share_of_voters(self) -> float:
        return float(np.mean([self.data.score_types[j] == "vote" for j in self.columns]))

    @cached_property
    def coverage(self) -> float:
        """The share of the kept models' scores that are there, or estimated."""
        usable = self.data.given.usable
        return 1.0 if usable is None else float((self.data.weights @ usable)[self.columns].mean())

    @property
    def is_crowd(self) -> bool:
        """Whether the models are too many, and too seldom there, for a weight each in a mean."""
        return len(self.columns) > _MOST_SPARSE_WEIGHTS and self.coverage < 0.5

    def probabilities(self, rows: slice, columns: Indices) -> Floats:
        """[rows, columns, N]"""
        types = [self.data.score_types[j] for j in columns]
        scores = self.data.scores[rows].take(columns, axis=1)
        return to_probabilities(scores, types, self.scaling.select(columns))

    def by_class(self, columns: Indices, transform: Callable[[Floats], Floats]) -> Floats:
        """[N, columns, n] from a function of probabilities in that layout, block by block."""
        result = np.empty((self.data.n_classes, len(columns), self.data.n_rows))
        for rows in row_blocks(self.data.scores):
            result[:, :, rows] = transform(self.probabilities(rows, columns).T)
        return result

    def pooled(self, transform: Callable[[Floats], Floats]) -> Floats:
        """`by_class` for a linear pool of the kept models, which leaves out unfilled gaps."""
        each = self.by_class(self.columns, transform)
        if (usable := self.data.given.usable) is not None:
            each *= usable.T[self.columns]
        return each

    def thinned(self, cells: int, fewest_rows: int) -> Self:
        sample = self.data.thinned(cells, fewest_rows)
        rows = min(sample.effective_rows, self.independent_rows)
        return replace(self, data=sample, independent_rows=rows)


def prepare(data: Dataset, strengths: Mapping[str, float]) -> Inputs:
    sample = data.thinned(_SAMPLE_CELLS, fewest_rows=1_000 if data.n_classes <= 100 else 400)
    # A class of one row in a thousand has probabilities that a fixed floor would drown.
    floor = _FLOOR * float(np.clip(10 * data.class_shares[data.class_shares > 0].min(), 1e-4, 1))
    scaling = fit_scaling(_tamed(sample))
    each = to_probabilities(sample.scores, sample.score_types, scaling)
    likeness = likeness_within_groups(sample, each)
    rows = independent_rows(sample, likeness)
    alone = _calibrate(each, floor, sample, rows)
    if moved := _rebalance(each, alone, floor, sample, scaling):
        each[:, moved] = to_probabilities(sample.scores, sample.score_types, scaling)[:, moved]
        alone = _calibrate(each, floor, sample, rows)
    columns, exponents, has_signal = _screen(each, alone, floor, sample, rows)
    favour = np.array([strengths.get(data.models[j], 0.0) for j in columns])
    return Inputs(
        data,
        scaling,
        columns,
        np.maximum(exponents[columns], _SMALLEST_EXPONENT),
        softmax(_PULL_OF_STRENGTH * favour),
        floor,
        independent_rows(data, likeness),
        has_signal,
    )


def _screen(
    each: Floats, alone: Temperatures, floor: float, data: Dataset, rows: float
) -> tuple[Indices, Floats, bool]:
    """The models to keep, best first; [M] exponents; and whether there is any clear signal."""
    entropy = -data.weights @ np.log(data.class_shares[data.labels])
    # The summed log loss that each model saves over the class frequencies.
    signals, exponents = (entropy - alone.losses) * rows, alone.scales
    # The best of M noise models gains about log(M) by chance.
    is_clear = signals > _CLEAR_SIGNAL + np.log(data.n_models)
    is_kept = is_clear | (signals > _SIGNAL_SHARE * signals.max()) | ~is_clear.any()
    has_signal = bool(is_clear.any())
    if (usable := data.given.usable) is not None and not usable.all():
        # A model that scored few rows is presumed to be like the others.
        scored, has_gaps = rows * (data.weights @ usable), ~usable.all(axis=0)
        is_kept |= has_gaps & (scored < ROWS_TO_JUDGE)
        typical = np.median(exponents[scored >= np.median(scored)])
        exponents = exponents + has_gaps * (typical - exponents) / (1 + scored / _PRIOR_ROWS)
        mean = normalise((each * usable[:, :, None]).sum(axis=1, keepdims=True))
        together = (entropy - _calibrate(mean, floor, data, rows).losses[0]) * rows
        has_signal |= bool(together > _CLEAR_SIGNAL)
    order = np.argsort(-signals, kind="stable")
    return order[is_kept[order]], exponents if has_signal else np.ones(len(order)), has_signal


def _tamed(data: Dataset) -> Dataset:
    """With wild margins drawn in, since one of them could take its model's scale to zero.

    As probabilities they can do no harm: the floor limits what a row costs.
    """
    margins = [j for j, kind in enumerate(data.score_types) if kind == "margin"]
    if not margins:
        return data
    sizes = np.ptp(data.scores[:, margins], axis=2)
    limits = _WILD * np.quantile(sizes, 0.9, axis=0)
    is_wild = (sizes > limits) & (limits > 0)
    if not is_wild.any():
        return data
    scores = data.scores.copy()
    scores[:, margins] *= np.divide(limits, sizes, np.ones_like(sizes), where=is_wild)[:, :, None]
    return replace(data, scores=scores)


def _calibrate(each: Floats, floor: float, data: Dataset, rows: float) -> Temperatures:
    """Of [n, M, N] probabilities, in batches of models that stay in cache."""
    by_model = each.transpose(1, 2, 0)
    found = [
        fit_temperatures(np.log(by_model[batch].copy() + floor), data.labels, data.weights, rows)
        for batch in blocks(data.n_models, by_model[0].size, fewest=1)
    ]
    return Temperatures(*map(np.concatenate, zip(*found, strict=True)))


def _rebalance(
    each: Floats, alone: Temperatures, floor: float, data: Dataset, scaling: Scaling
) -> list[int]:
    """Give `scaling` offsets for the models that were meant for other class frequencies."""
    expected = data.effective_rows * weighted_rows(data.weights, each) + 0.5
    observed = data.effective_rows * data.class_shares + 0.5
    # Among many small classes, some total is always far off by chance.
    is_off = ((observed - expected) ** 2 / (observed + expected)).mean(axis=1) > 1
    moved = []
    for j, kind in enumerate(data.score_types):
        if kind in ("probability", "percent") and (is_off[j] or data.n_classes <= MANY_CLASSES):
            calibration = Calibration(alone.scales[j], alone.offsets[j])
            if (offsets := rebalancing_offsets(each[:, j], calibration, data, floor)) is not None:
                scaling.offsets[j] = offsets
                moved.append(j)
    return moved
