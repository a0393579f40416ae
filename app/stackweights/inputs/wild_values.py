"""Signs that predicted numbers are not what their sender thinks they are."""

from collections.abc import Iterator

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Mask
from stackweights.core.errors import Notice, show, show_all
from stackweights.inputs.checks import ALL_IN_SAMPLE

_SAMPLE_CELLS = 200_000
# A score is wild when it is so many ranges beyond the labels, and beyond the model's usual scores.
_WILD_RANGES = 10
_WILD_LABEL_RANGES = 100
_FEWEST_ROWS = 20
_MOST_NAMED = 5


def find_wild_scores(data: Dataset) -> Mask:
    """[n, M]. Outer quantiles may rightly be far out, so the level nearest the median is judged."""
    scores = data.scores[:, :, int(np.abs(np.array(data.target.levels or [0.5]) - 0.5).argmin())]
    low, high = data.labels.min(), data.labels.max()
    margin = _WILD_RANGES * (high - low or np.inf)
    wild: Mask = (scores < low - margin) | (scores > high + margin)
    if data.present is not None:
        wild &= data.present
    for j in np.flatnonzero(wild.any(axis=0)):
        # A model that is wrong throughout, as in another unit, can still be put right.
        own = scores[:, j] if data.present is None else scores[data.present[:, j], j]
        low, high = np.quantile(own, [0.25, 0.75])
        wild[:, j] &= np.abs(scores[:, j] - (low + high) / 2) > _WILD_RANGES * (high - low)
    return wild


def inspect_values(data: Dataset) -> Iterator[Notice]:
    if data.labels.min() == data.labels.max():
        message = f"Every label is {show(data.labels[0])}, so there is nothing to predict."
        yield Notice("constant_labels", f"{message} Check «labels».")
        return
    wild = find_wild_scores(data)
    for j in np.flatnonzero(wild.any(axis=0))[:_MOST_NAMED]:
        rows = np.flatnonzero(wild[:, j])
        others = f"and as wildly in {len(rows):,} rows in all, " if len(rows) > 1 else ""
        yield Notice(
            "wild_scores",
            f"Model {show(data.models[j])} predicts {np.median(data.scores[rows[0], j]):g} at row "
            f"{data.row_number(rows[0])}, {others}but the labels "
            f"run from {data.labels.min():g} to {data.labels.max():g}. Methods auto and median "
            "withstand that. If the value stands for no score, name it in «abstain».",
        )
    sample = data.thinned(_SAMPLE_CELLS)
    yield from _inspect_labels(data, sample)
    yield from _inspect_scales(sample)
    yield from _inspect_accuracy(sample)
    yield from _inspect_crossings(sample)


def _inspect_labels(data: Dataset, sample: Dataset) -> Iterator[Notice]:
    low, high = np.quantile(sample.labels, [0.01, 0.99], method="nearest")
    distances = np.maximum(low - data.labels, data.labels - high)
    if distances[row := int(distances.argmax())] > _WILD_LABEL_RANGES * (high - low) > 0:
        yield Notice(
            "wild_label",
            f"«labels» has {show(data.labels[row])} at row {data.row_number(row)}, and 98% of them "
            f"are from {low:g} to {high:g}. That row will rule the report: if it is a mistake or "
            "stands for no label, drop it.",
        )


def _own_rows(data: Dataset, model: int) -> tuple[Floats, Floats]:
    """The model's middle scores, and their labels."""
    rows = slice(None) if data.present is None else data.present[:, model]
    return data.scores[rows, model, data.scores.shape[2] // 2], data.labels[rows]


def _inspect_scales(data: Dataset) -> Iterator[Notice]:
    """Models that predict a transform of the label, as when a pipeline's inverse was forgotten."""
    causes: dict[str, list[str]] = {}
    for j, name in enumerate(data.models):
        scores, labels = _own_rows(data, j)
        if len(labels) >= _FEWEST_ROWS and (cause := _likely_transform(scores, labels)):
            causes.setdefault(cause, []).append(name)
    for cause, names in causes.items():
        yield Notice(
            "scale_mismatch",
            f"{'Model' if len(names) == 1 else 'Each of'} {show_all(names)} {cause}.",
        )


def _likely_transform(scores: Floats, labels: Floats) -> str | None:
    def misfit(predicted: Floats, truth: Floats) -> float:
        """The typical error, as a share of a constant's."""
        return float(np.abs(predicted - truth).mean() / (np.abs(truth - truth.mean()).mean() or 1))

    def is_logarithm(logs: Floats, amounts: Floats) -> bool:
        on_logs = np.log1p(np.maximum(amounts, 0))
        if amounts.min() < 0 or amounts.mean() < 1.3 * max(logs.mean(), on_logs.mean()):
            return False
        return bool(abs(logs.mean() - on_logs.mean()) < 0.1 * on_logs.mean() + 0.2 * on_logs.std())

    if np.ptp(scores) == 0 or np.ptp(labels) == 0:
        return None
    logs = np.log1p(np.maximum(labels, 0))
    # A median of skewed labels is low too, but reaches far above their logarithms.
    if is_logarithm(scores, labels) and np.quantile(scores, 0.98) < 1.1 * logs.max():
        if scores.mean() < 0.8 * np.median(labels) or misfit(scores, logs) < 0.6:
            return "seems to predict log1p or the log of the label. Undo that with expm1 or exp"
    elif is_logarithm(labels, scores) and misfit(scores, labels) > 2:
        return "seems to predict amounts whose log1p or log is in «labels». Put both on one scale"
    if misfit(scores, labels) > 1 and np.corrcoef(scores, labels)[0, 1] > 0.5:
        ratio = np.subtract(*np.quantile(scores, [0.9, 0.1])) / (
            np.subtract(*np.quantile(labels, [0.9, 0.1])) or np.inf
        )
        if ratio > 5 or 0 < ratio < 0.1:
            return "follows the labels, but in another unit. Undo the scaling of its target"
    return None


def _inspect_accuracy(data: Dataset) -> Iterator[Notice]:
    if data.n_rows < _FEWEST_ROWS or data.n_models < 2:
        return
    own = (_own_rows(data, j) for j in range(data.n_models))
    errors = np.array([np.abs(a - b).mean() if len(a) >= _FEWEST_ROWS else np.nan for a, b in own])
    perfect = errors < 0.002 * np.abs(data.labels - data.labels.mean()).mean()
    others = errors[~perfect & ~np.isnan(errors)]
    if perfect.all():
        yield ALL_IN_SAMPLE
    elif perfect.any() and len(others) and others.min() > 20 * errors[perfect].max():
        yield Notice(
            "in_sample_scores",
            f"Model {show_all(np.array(data.models)[perfect])} is all but exact, and the others "
            f"miss by {others.min():.3g} or more on average. If it scored rows that it was trained "
            "on, or is the label itself, it gets far too much weight: give out-of-fold scores.",
        )


def _inspect_crossings(data: Dataset) -> Iterator[Notice]:
    crosses = (np.diff(data.scores, axis=2) < 0).any(axis=(0, 2))
    if crosses.any():
        names = show_all(np.array(data.models)[crosses])
        yield Notice("crossing_quantiles", f"Model {names} has quantiles that cross: sorted.")
