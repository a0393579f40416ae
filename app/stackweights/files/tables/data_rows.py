"""Which rows below the header are data. A row's first word alone never drops it."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stackweights.core.dataset import Mask
from stackweights.files.tables.numbers import parse_numbers, to_flags, to_floats

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|summe|mean|average", re.IGNORECASE)
_MOST_FOOTERS = 20
_GLANCE_ROWS = 200


def filled_rows(arrays: Sequence[Any]) -> Mask:
    if not all(array.null_count for array in arrays):
        return np.ones(len(arrays[0]), dtype=bool)
    return to_flags(reduce(pc.or_, map(pc.is_valid, arrays))).copy()


def repeated_headers(arrays: Sequence[Any], names: Sequence[str]) -> Mask:
    """As in files that were joined end to end."""
    is_text = all(array.type == pa.string() for array in arrays)
    if not is_text or len(names) == 1 or not any(name.strip("-.0123456789") for name in names):
        return np.zeros(len(arrays[0]), dtype=bool)
    pairs = zip(arrays, names, strict=True)
    return to_flags(reduce(pc.and_, (pc.equal(array.fill_null(""), name) for array, name in pairs)))


def comments(arrays: Sequence[Any]) -> Mask:
    """Rows that start with `# ` and hold neither a number nor a value that other rows have."""
    first = arrays[0]
    if first.type != pa.string() or not pc.any(pc.starts_with(first, "#")).as_py():
        return np.zeros(len(first), dtype=bool)
    marked = to_flags(pc.match_substring_regex(first, "^#+( |$)"))
    if len(arrays) == 1:
        counts = pc.value_counts(first.filter(marked))
        lone = counts.field("values").filter(pc.equal(counts.field("counts"), 1))
        return to_flags(pc.is_in(first, lone)) & ~marked.all()
    is_row = np.full(len(first), marked.all())
    for array in arrays[1:]:
        is_row |= ~np.isnan(_numbers(array))
        is_row |= to_flags(pc.is_in(array, pc.unique(array.filter(~marked)).drop_null()))
    return marked & ~is_row


def footers(arrays: Sequence[Any], kept: Mask) -> list[int]:
    """The last of the `kept` rows that are totals or sentences, from the bottom up."""
    rows, first = np.flatnonzero(kept), arrays[0]
    if len(arrays) == 1 or first.type != pa.string():
        return []
    found: list[int] = []
    last = rows[-_MOST_FOOTERS:]
    summaries = [row for row in last if _is_summary(first[row].as_py())]
    above = rows[: len(rows) - len(summaries)]
    for row in rows[:0:-1][:_MOST_FOOTERS].tolist():
        text = first[row].as_py() or ""
        n_filled = sum(array[row].is_valid for array in arrays)
        if _is_summary(text):
            is_footer = _sums_up(arrays, row, above, has_gaps=n_filled < len(arrays))
        else:
            is_sentence = n_filled == 1 and " " in text and len(arrays) > 2
            others = first.take(rows[rows < row][:_GLANCE_ROWS])
            is_footer = is_sentence and to_flags(pc.match_substring(others, " ")).mean() <= 0.5
        if not is_footer:
            break
        found.append(row)
    return found


def _is_summary(text: str | None) -> bool:
    return bool(_SUMMARY.fullmatch(text or ""))


def _sums_up(arrays: Sequence[Any], row: int, above: Any, has_gaps: bool) -> bool:
    """A class may be called `total` too. Then it recurs, and its row is like the others."""
    first = arrays[0]
    if not len(above) or pc.sum(pc.equal(first, first[row])).as_py() > 1:
        return False
    if has_gaps or not np.isnan(_numbers(first.take(above[:_GLANCE_ROWS]))).any():
        return True
    for array in arrays[1:]:
        numbers = _numbers(array)
        value, rest = numbers[row], numbers[above][np.isfinite(numbers[above])]
        if (rest % 1).any():
            is_sum = first[row].as_py().lower() not in ("mean", "average")
            if np.isclose(value, rest.sum() if is_sum else rest.mean(), rtol=0.01):
                return True
    return False


def _numbers(array: Any) -> Any:
    return parse_numbers(array, None, False)[0] if array.type == pa.string() else to_floats(array)
