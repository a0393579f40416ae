"""Recognising each model's type of score, and checking that its scores are in range."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Expected, Floats, Mask
from stackweights.core.errors import InputError, show
from stackweights.inputs.faults import LARGEST_SCORE

SCORE_TYPES = ("probability", "percent", "margin", "vote")

FULL_SCORE = {"probability": 1.0, "vote": 1.0, "percent": 100.0}
# Rounding, as to float16, may take a probability this far outside its range.
_ROUNDING = 2e-3
# One column of scores from 0 to 100 is taken for percentages once it reaches this.
_SMALLEST_TOP_PERCENTAGE = 20.0
_GLANCE_ROWS = 1_000


def settle_types(
    values: Floats,
    names: Sequence[str],
    types: Sequence[str | None],
    present: Mask | None,
    expected: Expected,
    first_row: int,
) -> tuple[str, ...]:
    known = values if present is None else np.where(present[:, :, None], values, 0.0)
    low, high = _ranges(known)
    check_finite(known, names, np.maximum(-low, high), first_row)
    found = []
    for j, kind in enumerate(types):
        if kind is None:
            own = values[:, j] if present is None else values[present[:, j], j]
            kind = _recognise(own, low[j], high[j])
        if kind != "margin" and not _within(low[j], high[j], FULL_SCORE[kind]):
            _refuse_range(known[:, j], names[j], kind, first_row, expected.positive)
        found.append(kind)
    # A model that scored no row shows no type, and is most likely of the others'.
    silent = [] if present is None else np.flatnonzero(~present.any(axis=0)).tolist()
    heard = Counter(kind for j, kind in enumerate(found) if j not in silent)
    for j in silent if heard and expected.needed is None else ():
        found[j] = heard.most_common(1)[0][0]
    return tuple(found)


def _ranges(values: Floats) -> tuple[Floats, Floats]:
    """[M] lowest and highest scores; NaN if the model has one."""
    flat = values.reshape(len(values), -1)
    low, high = (extreme(axis=0).reshape(values.shape[1:]) for extreme in (flat.min, flat.max))
    return low.min(axis=1), high.max(axis=1)


def check_finite(values: Floats, names: Sequence[str], sizes: Floats, first_row: int) -> None:
    for j in np.flatnonzero(~(sizes <= LARGEST_SCORE)).tolist():
        row, k = np.argwhere(~(np.abs(values[:, j]) <= LARGEST_SCORE))[0]
        value = values[row, j, k]
        place = f"at row {row + first_row}"
        if np.isfinite(value):
            message = f"Model {show(names[j])} has a score beyond ±{LARGEST_SCORE:g} {place}."
            raise InputError("score_out_of_range", f"{message} Rescale or clip it.", "scores")
        what = "NaN or null" if np.isnan(value) else "infinity"
        fix = 'Set «missing» to "skip" if it gave no score, or drop' if np.isnan(value) else "Drop"
        message = f"Model {show(names[j])} has {what} {place}. {fix} the row or the model."
        raise InputError("non_finite_score", message, "scores")


def _within(low: float, high: float, full: float) -> bool:
    return bool(low >= -_ROUNDING * full and high <= (1 + _ROUNDING) * full)


def _are_shares(low: float, high: float) -> bool:
    """Rounding is relative to their size: tiny margins stray as far below 0 as above it."""
    return not (high > 1 + _ROUNDING or low < -_ROUNDING * min(1.0, 10 * max(high, 0.0)))


def _recognise(scores: Floats, low: float, high: float) -> str:
    """The type of one model's [n, N] scores."""
    if _are_shares(low, high):
        return (
            "vote" if _is_one_hot(scores[:_GLANCE_ROWS]) and _is_one_hot(scores) else "probability"
        )
    sums_to_100 = _within(low, high, 100.0) and np.allclose(scores.sum(axis=1), 100, rtol=0.05)
    return "percent" if sums_to_100 else "margin"


def _is_one_hot(scores: Floats) -> bool:
    """A row of zeros may be a vote that was never filled in."""
    totals = scores.sum(axis=1)
    return bool(((scores == 0) | (scores == 1)).all() and totals.max(initial=0) == 1)


def recognise_column(column: Floats) -> str:
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    if _are_shares(low, high):
        return "probability"
    is_percent = _within(low, high, 100.0) and high >= _SMALLEST_TOP_PERCENTAGE
    return "percent" if is_percent else "margin"


def _refuse_range(scores: Floats, name: str, kind: str, first_row: int, positive: int) -> None:
    full = FULL_SCORE[kind]
    distances = np.abs(scores - full / 2)
    row = int(distances.max(axis=1).argmax())
    # Of one column's two scores, only the positive class's was sent.
    value = scores[row, positive]
    if _within(value, value, full):
        value = scores[row, distances[row].argmax()]
    raise InputError(
        "score_out_of_range",
        f"Model {show(name)} is of type {kind}, from 0 to {full:g}, but row {row + first_row} has "
        f"the score {value:g}. Give scores of that type, or "
        "fit with «score_types» set to margin or percent for it.",
        "scores",
    )
