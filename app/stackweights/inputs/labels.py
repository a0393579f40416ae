"""Labels and classes: reading them, matching their spellings, and keeping them as they came."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from stackweights.core.dataset import Indices, Label
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.fields import as_list, check_text, single


@dataclass(frozen=True, eq=False)
class Column:
    """One value per row, as its distinct values and [n] positions among them."""

    values: list[Any]
    codes: Indices
    skipped_rows: int = 0

    def first_row(self, position: int) -> int:
        return self.skipped_rows + int(np.argmax(self.codes == position))


def is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def factorise(values: Any) -> Column:
    """Find the distinct values. Missing ones become None; `true` and `1` stay apart."""
    array = values.to_numpy() if hasattr(values, "to_numpy") else values
    if isinstance(array, np.ndarray) and array.dtype.kind in "biufUSM":
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim == 1:
            distinct, codes = np.unique(array, return_inverse=True)
            if array.dtype.kind == "M":
                distinct = distinct.astype("datetime64[us]")
            return Column([_plain(value) for value in distinct.tolist()], codes.astype(np.intp))
    positions: dict[Hashable, int] = {}
    found: list[Any] = []
    rows = []
    for item in as_list(array):
        value = item if type(item) in (str, int) else _plain(item)
        key = _exact_key(value)
        if key not in positions:
            positions[key] = len(found)
            found.append(value)
        rows.append(positions[key])
    return Column(found, np.array(rows, dtype=np.intp))


def read_column(values: Any, field: str, rows: range | None = None) -> Column:
    """One text, number, boolean or date for each of the `rows`, with none missing."""
    column = factorise(values)
    if rows is not None:
        check_length(field, len(column.codes), rows.stop)
    if rows and rows.start:
        kept, codes = np.unique(column.codes[rows.start :], return_inverse=True)
        column = Column([column.values[k] for k in kept.tolist()], codes, rows.start)
    for position, value in enumerate(column.values):
        is_finite = not (isinstance(value, float) and math.isinf(value))
        if not (isinstance(value, str | int | float | date) and is_finite):
            is_gap = value is None and field == "labels"
            unlabelled = ', or set «missing» to "skip" if it has no label' * is_gap
            raise InputError(
                "missing_value" if value is None else "invalid_value",
                f"«{field}» has {show(value)} at row {column.first_row(position)}. "
                f"Give one text, number or boolean for each row{unlabelled}.",
                field,
            )
    return column


def check_length(field: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise InputError(
            "length_mismatch",
            f"«{field}» has {length} values, but «labels» has {n_rows}. Give one for each row.",
            field,
        )


def read_labels(values: Any, field: str = "labels") -> Column:
    """Texts, whole numbers or booleans."""
    column = read_column(values, field)
    for position, value in enumerate(column.values):
        if isinstance(value, str):
            check_text(value, field)
        elif isinstance(value, date) or value % 1 or abs(value) >= 2**63:
            raise InputError(
                "invalid_label",
                f"«{field}» has {show(value)} at row {column.first_row(position)}. Classes are "
                "texts, booleans or whole numbers. For continuous amounts, set «problem» to "
                "regression, or give the «levels» of quantiles.",
                field,
            )
    return column


def ordered_categories(labels: Any) -> list[Any] | None:
    """Those of a pandas or polars type that gives them an order."""
    dtype: Any = getattr(labels, "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(dtype.categories) if is_ordered else None


def read_classes(values: Any, field: str = "classes") -> tuple[Label, ...]:
    """Two or more distinct classes, in the order given."""
    column = read_labels(values, field)
    if len(column.values) < len(column.codes):
        repeated = column.values[int(np.bincount(column.codes).argmax())]
        message = f"«{field}» names {show(repeated)} more than once. Name each class once."
        raise InputError("repeated_class", message, field)
    if len(column.codes) < 2:
        message = f"«{field}» has {len(column.codes)} values. Name at least two classes."
        raise InputError("one_class", message, field)
    return tuple(column.values[code] for code in column.codes)


def sorted_classes(labels: Column) -> tuple[Label, ...]:
    """The distinct labels in scikit-learn's order."""
    kinds = [_kind(value) for value in labels.values]
    for position, kind in enumerate(kinds):
        if kind != kinds[0]:
            raise InputError(
                "mixed_labels",
                f"«labels» mixes {show(labels.values[0])} with {show(labels.values[position])} "
                f"(row {labels.first_row(position)}). Use one type for all labels.",
                "labels",
            )
    return tuple(sorted(labels.values))


def match_classes(values: Sequence[Any], classes: Sequence[Label]) -> list[int | None]:
    """Each value's position in `classes`, or None.

    Other spellings (`1` and `"1"`, `true` and `"True"`) match only where that is one to one.
    """
    positions: list[int | None] = [None] * len(values)
    for key in (_exact_key, _spelling_key, _number_key):
        taken = set(positions)
        free = {k: key(name) for k, name in enumerate(classes) if k not in taken}
        open_values = {i: key(value) for i, value in enumerate(values) if positions[i] is None}
        class_of, value_of = _by_unique_key(free), _by_unique_key(open_values)
        for shared in class_of.keys() & value_of.keys():
            positions[value_of[shared]] = class_of[shared]
    return positions


def find_class(value: Any, classes: Sequence[Label], field: str) -> int:
    """The position of the one class that `field` names."""
    value = _plain(value)
    position = match_classes([value], classes)[0]
    if position is None:
        message = f"«{field}» is {show(value)}. Use one of the classes: {show_all(classes)}."
        raise InputError("unknown_class", message, field)
    return position


def encode_labels(labels: Column, classes: Sequence[Label]) -> tuple[Indices, tuple[Label, ...]]:
    """[n] class positions, and the classes respelled as the labels have them."""
    spelled = [_spell_like(name, labels.values[0]) for name in classes]
    if len(set(map(_exact_key, spelled))) < len(classes):
        spelled = list(classes)
    positions = match_classes(labels.values, classes)
    for index, (value, position) in enumerate(zip(labels.values, positions, strict=True)):
        if position is None:
            raise InputError(
                "unknown_label",
                f"Label {show(value)} at row {labels.first_row(index)} is not in «classes» "
                f"({show_all(classes)}). Add it there, or correct the label.",
                "labels",
            )
        spelled[position] = value
    return np.array(positions, dtype=np.intp)[labels.codes], tuple(spelled)


def _plain(value: Any) -> Any:
    value = single(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if is_missing(value) else start_if_period(value)


def start_if_period(value: Any) -> Any:
    """A pandas period, such as a month, counts as its first moment."""
    return getattr(value, "start_time", value)


def _kind(value: Any) -> type:
    return bool if isinstance(value, bool) else str if isinstance(value, str) else float


def _exact_key(value: Any) -> Hashable:
    if isinstance(value, bool):
        return (bool, value)
    is_value = value is None or isinstance(value, str | int | float | date)
    key: Hashable = value if is_value else ("not a value", id(value))
    return key


def _parse(value: Any) -> Any:
    """The boolean or whole number that a text spells, or the text."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text in ("true", "false"):
        return text == "true"
    try:
        return int(text.removesuffix(".0"))
    except ValueError:
        return value


def _spelling_key(value: Any) -> Hashable:
    return _exact_key(_parse(value))


def _number_key(value: Any) -> Hashable:
    parsed = _parse(value)
    return _exact_key(int(parsed) if isinstance(parsed, bool) else parsed)


def _by_unique_key(keys: Mapping[int, Hashable]) -> dict[Hashable, int]:
    owners: dict[Hashable, list[int]] = {}
    for index, key in keys.items():
        owners.setdefault(key, []).append(index)
    return {key: indices[0] for key, indices in owners.items() if len(indices) == 1}


def _spell_like(name: Label, example: Label) -> Label:
    """A class in the type of the labels, where it has a spelling in that type."""
    if isinstance(example, str):
        return str(name)
    parsed: Label = _parse(name)
    return type(example)(parsed) if _kind(parsed) == _kind(example) else name
