"""Fitting a `Scaling`: the size of margins, and offsets for scores that are far off centre."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.probabilities import normalise
from stackweights.core.scaling import Scaling
from stackweights.formulas.calibration import Calibration
from stackweights.methods.calibration import fit_calibration
from stackweights.metrics.classification.log_loss import log_losses

_SAMPLE_CELLS = 200_000
# A model gets offsets only if it would lose this share of its signal without them.
_AT_STAKE_IN_MARGINS = 0.25
# `auto` repairs milder faults of probabilities better when it fits all models together.
_AT_STAKE_IN_PROBABILITIES = 0.5
# For probabilities that are off by less than this factor, offsets are not even tried.
_FAR_OFF = 3.0
_BALANCING_ROUNDS = 20
_LARGEST_FACTOR = 1e12


def fit_scaling(data: Dataset) -> Scaling:
    """For margins: the factor that makes them logits, and offsets if 0 is not their middle."""
    scaling = Scaling.neutral(data.n_models, data.n_classes)
    for j in (j for j, kind in enumerate(data.score_types) if kind == "margin"):
        if not data.n_rows:
            break
        sample = data.select([j]).scored().thinned(_SAMPLE_CELLS)
        margins = sample.scores[:, 0]
        found = fit_calibration(margins, sample, offsets=False)
        # Offsets are shrunk toward zero, so they are fitted around the scores' own middle.
        middle = sample.weights @ margins
        centred = fit_calibration(margins - middle, sample)
        moved = Calibration(centred.scale, centred.offsets - centred.scale * middle)
        without, with_them = (signal_of(one.apply(margins), sample) for one in (found, moved))
        if _offsets_matter(without, with_them, sample, _AT_STAKE_IN_MARGINS):
            found = moved
        scaling.margin_scales[j] = found.scale
        scaling.offsets[j] = found.offsets - found.offsets.mean()
    return scaling


def rebalancing_offsets(
    probabilities: Floats, calibration: Calibration, data: Dataset, floor: float
) -> Floats | None:
    """[N] offsets for one model's [n, N] probabilities, if no power alone can calibrate them.

    `calibration` is that of `log(floor + probabilities)`.
    """

    def signal_at_best_power(offsets: Floats) -> float:
        logs = np.log(floor + normalise(probabilities * np.exp(offsets - offsets.max())))
        return signal_of(fit_calibration(logs, data, offsets=False).apply(logs), data)

    candidates = []
    if np.ptp(calibration.offsets) > np.log(_FAR_OFF) and calibration.scale > 1:
        candidates.append(calibration.offsets / calibration.scale)
    # The calibration cannot see probabilities beneath the floor, but their totals show them.
    if np.abs(np.log(_excess(data.weights @ probabilities, data))).max() > np.log(_FAR_OFF):
        candidates.append(_matching_totals(probabilities, data))
    if not candidates:
        return None
    trials = [(offsets, signal_at_best_power(offsets)) for offsets in candidates]
    offsets, best = max(trials, key=lambda trial: trial[1])
    as_given = signal_at_best_power(np.zeros(data.n_classes))
    are_needed = _offsets_matter(as_given, best, data, _AT_STAKE_IN_PROBABILITIES)
    return offsets - offsets.mean() if are_needed else None


def _matching_totals(probabilities: Floats, data: Dataset) -> Floats:
    """[N] the offsets at which the mean probabilities are the classes' shares."""
    factors = np.ones(data.n_classes)
    for _ in range(_BALANCING_ROUNDS):
        factors /= _excess(data.weights @ normalise(probabilities * factors), data)
        factors = np.maximum(factors / factors.max(), 1 / _LARGEST_FACTOR)
    return np.log(factors)


def _excess(totals: Floats, data: Dataset) -> Floats:
    """Mean probabilities over the classes' shares. Half a row keeps the ratio finite."""
    half_row = 0.5 / data.effective_rows
    return (totals + half_row) / (data.class_shares + half_row)


def signal_of(probabilities: Floats, data: Dataset) -> float:
    """The log loss per row that [n, N] probabilities save over the class frequencies."""
    loss = data.weights @ log_losses(data.labels, probabilities)
    entropy = -data.weights @ np.log(data.class_shares[data.labels])
    return float(entropy - loss)


def _offsets_matter(without: float, with_them: float, data: Dataset, share: float) -> bool:
    """Whether the second signal is the stronger by much, and by more than chance."""
    by_chance = (data.n_classes + 2) / data.effective_rows
    return with_them > by_chance and with_them - without > max(by_chance, share * with_them)
