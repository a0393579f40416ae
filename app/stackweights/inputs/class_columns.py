"""Score columns that are named after their class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Label
from stackweights.core.errors import InputError, Notice, show, show_all, suggest
from stackweights.inputs.arrays import has_fractions, to_array, to_floats
from stackweights.inputs.labels import factorise, match_classes


def group_by_model(columns: dict[Any, Any], expected: Expected) -> dict[str, object]:
    """Gather flat columns such as `rf_cat` and `rf_dog`, or `("rf", "cat")`, under their model."""
    if expected.needed and expected.needed <= columns.keys():
        return {name: columns[name] for name in expected.needed}
    by_name = {str(name): values for name, values in columns.items()}
    if (
        expected.models
        and (expected.needed or expected.optional or set(expected.models)) <= by_name.keys()
    ):
        return by_name
    splits = {name: _split(name, expected.classes) for name in columns}
    grouped: dict[str, dict[Any, Any]] = {}
    for name, pair in splits.items():
        if pair is not None and pair[0] not in by_name:
            grouped.setdefault(pair[0], {})[pair[1]] = columns[name]
    if expected.needed is not None:
        return by_name | grouped
    for model, group in grouped.items():
        _refuse_unnamed_classes(model, group, by_name, expected)
    models = {
        model
        for model, group in grouped.items()
        if model in (expected.models or ())
        or (model, next(iter(group))) in columns
        or (len(group) > 1 and _are_shares(group))
    }
    found: dict[str, object] = {}
    for name, pair in splits.items():
        if pair is not None and pair[0] in models:
            found[pair[0]] = grouped[pair[0]]
        else:
            found[str(name)] = columns[name]
    return found


def _refuse_unnamed_classes(
    model: str, group: dict[Any, Any], columns: dict[str, object], expected: Expected
) -> None:
    """`rf_cat`, `rf_dog` and `rf_fox` sum to 1, but no row is a fox."""
    own = {name: v for name, v in columns.items() if name.startswith((f"{model}_", f"{model}."))}
    if len(own) > len(group) == len(expected.classes) and _sum_to(own, (1, 100)):
        raise InputError(
            "classes_needed",
            f"Columns {show_all(own)} of «scores» are one model's, but there are only {len(group)} "
            f"classes ({show_all(expected.classes)}). Name every column's class in «classes».",
            "classes",
        )


def _split(name: Any, classes: Sequence[Label]) -> tuple[str, Label] | None:
    if isinstance(name, tuple) and len(name) == 2:
        return str(name[0]), name[1]
    for label in sorted(classes, key=lambda label: -len(str(label))):
        for separator in "_.":
            stem = str(name).removesuffix(f"{separator}{label}")
            if stem and stem != str(name):
                return stem, label
    return None


def _are_shares(group: dict[Any, Any]) -> bool:
    """Tell one model's classes from models that happen to be called `m_0` and `m_1`."""
    # With more than two classes, one column is a whole model only if it holds labels.
    are_scores = len(group) > 2 and has_fractions(_stack(group))
    return are_scores or _sum_to(group, (0, 1, 100))


def _stack(group: dict[Any, Any]) -> NDArray[Any]:
    """[columns, n]; empty unless they are columns of numbers."""
    try:
        arrays = [to_floats(to_array(values, ""), "") for values in group.values()]
    except InputError:
        return np.empty((0, 0))
    is_even = all(array.shape == (len(arrays[0]),) for array in arrays)
    return np.array(arrays) if is_even else np.empty((0, 0))


def _sum_to(group: dict[Any, Any], totals: Sequence[float]) -> bool:
    sums = _stack(group).sum(axis=0)
    sums = sums[np.isfinite(sums)]
    return len(sums) > 0 and any(np.allclose(sums, total, rtol=0.02, atol=1e-6) for total in totals)


def read_class_columns(
    subject: str, columns: dict[Any, Any], expected: Expected, warnings: list[Notice]
) -> NDArray[Any]:
    """[n, N] from columns that are named after their classes."""
    classes = expected.classes
    headers = factorise(list(columns))
    positions = match_classes([headers.values[code] for code in headers.codes], classes)
    arrays = [to_floats(to_array(values, subject), subject) for values in columns.values()]
    if not arrays or any(array.shape != (len(arrays[0]),) for array in arrays):
        message = f"{subject} needs one list of equal length for each class."
        raise InputError("ragged_scores", message, "scores")
    if positions == [None] and len(classes) == 2:
        return arrays[0]
    for header, position in zip(columns, positions, strict=True):
        if position is None:
            fix = suggest(str(header), map(str, classes))
            message = f"{subject} has a column {show(header)}, which is not a class. {fix}"
            raise InputError("unknown_class", message, "scores")
    if positions == [expected.positive] and len(classes) == 2:
        return arrays[0]
    scores = np.zeros((len(arrays[0]), len(classes)))
    scores[:, np.array(positions, dtype=np.intp)] = np.column_stack(arrays)
    scores[np.isnan(arrays).all(axis=0)] = np.nan
    if absent := [label for k, label in enumerate(classes) if k not in positions]:
        lack = f"{subject} has no column for class {show_all(absent)}"
        if (scores < 0).any() or (scores > 100).any() or not _sums_like_shares(scores):
            message = f"{lack}, and its scores are not probabilities that sum to 1. Add the column."
            raise InputError("missing_class_column", message, "scores")
        warnings.append(Notice("missing_class_column", f"{lack}, so it scores 0 there."))
    return scores


def _sums_like_shares(scores: NDArray[Any]) -> bool:
    totals = scores.sum(axis=1)
    totals = totals[np.isfinite(totals)]
    is_lone_column = (
        np.count_nonzero(np.nan_to_num(scores).any(axis=0)) == 1 and scores.shape[1] == 2
    )
    partial = not is_lone_column and bool((totals <= 1.02).all())
    return partial or any(np.allclose(totals, total, rtol=0.02) for total in (1, 100))
