"""Values that were never scores: rows left at zero, and marks such as -9999. They become gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.core.errors import Notice, show
from stackweights.core.probabilities import class_sum

LARGEST_SCORE = 1e12  # beyond which a score is refused

_FEWEST_ROWS = 20
# No real tail leaves so wide a space between one value and the next.
_WILD_JUMP = 50.0
_MOST_WILD_SHARE = 0.25
_FEWEST_ZEROS = 8
_FIX = 'Give null there and set «missing» to "skip", or correct them.'


@dataclass(frozen=True, eq=False)
class Fault:
    rows: Indices
    notice: Notice


def find_wild_values(name: str, values: Floats, is_declared: bool) -> Fault | None:
    """In one model's [n] or [n, N] scores as they were sent."""
    cells = values.reshape(len(values), -1)
    low, high = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
    if (
        len(cells) < _FEWEST_ROWS
        or not (low <= -1 or high >= _WILD_JUMP)
        or max(-low, high) > LARGEST_SCORE
    ):
        return None
    rows = _beyond_a_jump(np.abs(cells).max(axis=1)) if max(-low, high) >= _WILD_JUMP else None
    if rows is None and low <= -1 and low.is_integer() and high <= 1:
        rows = _marks_among_probabilities(cells, float(low))
    if rows is None:
        return None
    others = np.delete(cells, rows, axis=0)
    are_probabilities = not ((others < 0) | (others > 1)).any()
    if are_probabilities and is_declared:
        return None  # The user has confirmed that they are margins all the same.
    value = cells[rows[0], np.abs(cells[rows[0]]).argmax()]
    message = (
        f"Model {show(name)} has {show(int(value) if value.is_integer() else value)}, far from all "
        f"its other scores, {_place(rows)}. That is taken for no score. If it marks "
        "one, give it as «abstain»."
    )
    return Fault(
        rows, Notice("score_type_uncertain" if are_probabilities else "wild_scores", message)
    )


def _beyond_a_jump(sizes: Floats) -> Indices | None:
    ordered = np.sort(sizes[~np.isnan(sizes)])
    top = np.maximum(ordered[-int(_MOST_WILD_SHARE * len(ordered)) - 1 :], 1.0)
    jumps = np.flatnonzero(top[1:] >= _WILD_JUMP * top[:-1])
    # Scores of 0 and 100 are votes in percent.
    if not len(jumps) or (top[-1] == 100 and not (ordered % 100).any()):
        return None
    return np.flatnonzero(sizes > top[jumps[0]])


def _marks_among_probabilities(cells: Floats, mark: float) -> Indices | None:
    is_marked = (cells == mark).any(axis=1)
    others = cells[~is_marked]
    are_probabilities = not (others < 0).any() and ((others > 0) & (others < 1)).sum() >= 10
    is_rare = is_marked.mean() <= _MOST_WILD_SHARE
    return np.flatnonzero(is_marked) if are_probabilities and is_rare else None


def find_empty_rows(
    scores: Floats, names: Sequence[str], suspects: Mask, first_row: int = 0
) -> Iterator[tuple[int, Fault]]:
    """Rows where one of the [M] suspects gives every class 0, as an array does until filled."""
    is_empty = (class_sum(scores)[:, :, 0] == 0) & suspects
    for j in np.flatnonzero(is_empty.any(axis=0)).tolist():
        rows = np.flatnonzero(is_empty[:, j])
        yield j, Fault(rows, _never_filled(names[j], rows + first_row, "for every class"))


def find_unfilled(
    name: str, column: Floats, labels: Floats, are_amounts: bool, origins: Indices
) -> Fault | None:
    """Zeros that only the labels show to be no scores. In both, NaN stands for none.

    Unless they `are_amounts`, `column` has probabilities, and `labels` the share that is positive.
    """
    rows = np.flatnonzero(column == 0)
    if len(rows) < _FEWEST_ZEROS:
        return None
    known = ~np.isnan(column + labels)
    column, labels = column[known], labels[known]
    if not _FEWEST_ZEROS <= np.count_nonzero(column == 0) <= 0.6 * len(column):
        return None
    if not (_miss_amounts if are_amounts else _miss_positives)(column, labels):
        return None
    evidence = "are not small" if are_amounts else "vary as elsewhere"
    return Fault(rows, _never_filled(name, origins[rows], f"though the labels there {evidence}"))


def _miss_positives(column: Floats, labels: Floats) -> bool:
    """Whether the zeros are wrong more often than as many of the model's next lowest scores."""
    zeros, others = np.flatnonzero(column == 0), np.flatnonzero(column > 0)
    if len(np.unique(column[others])) < min(_FEWEST_ROWS, len(column) / 4):
        return False
    lowest = others[np.argsort(column[others], kind="stable")[: min(len(zeros), len(others) // 2)]]
    error = np.sqrt(labels[np.append(zeros, lowest)].var() * (1 / len(zeros) + 1 / len(lowest)))
    is_one_run = np.ptp(zeros) < len(zeros) and labels[zeros].mean() > labels.mean() / 2
    return bool(is_one_run or labels[zeros].mean() - labels[lowest].mean() > 3.5 * error)


def _miss_amounts(column: Floats, labels: Floats) -> bool:
    """A predicted 0 is real if the labels there are as small as beside the next smallest scores."""
    rows, others = np.flatnonzero(column == 0), np.flatnonzero(column)
    if len(others) < _FEWEST_ROWS:
        return False
    nearest = others[np.argsort(np.abs(column[others]))[: min(len(rows), len(others) // 2)]]
    own, beside = np.abs(labels[rows]), np.abs(labels[nearest])
    error = np.sqrt(own.var() / len(own) + beside.var() / len(beside))
    smallest = abs(column[nearest[0]])
    is_apart = smallest > 2 * column[others].std() and np.median(own) > smallest / 2
    # A model that is cut off at 0 has its zeros where the labels are negative.
    is_cut_off = column.min() == 0 and labels[rows].mean() < 0
    return bool(not is_cut_off and (is_apart or own.mean() - beside.mean() > 4 * error))


def _never_filled(name: str, rows: Indices, evidence: str) -> Notice:
    return Notice(
        "empty_scores",
        f"Model {show(name)} scores exactly 0 {_place(rows)} {evidence}, as if a fold was never "
        f"filled in. They are taken as gaps. {_FIX}",
    )


def _place(rows: Indices) -> str:
    if len(rows) == 1:
        return f"at row {rows[0]}"
    if np.ptp(rows) < len(rows):
        return f"in {len(rows):,} rows ({rows[0]} to {rows[-1]})"
    return f"in {len(rows):,} rows ({', '.join(map(str, rows[:3]))}{', ...' * (len(rows) > 3)})"
