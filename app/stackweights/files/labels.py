"""A column of labels, in the type that its cells spell."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices, Label
from stackweights.core.limits import Limits
from stackweights.files.tables.numbers import MISSING
from stackweights.files.tables.table import Column, Table

_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,17})", re.ASCII)
_WHOLE_FLOAT = re.compile(r"[-+]?(0|[1-9]\d{0,14})[.,]0+|-?\d([.,]\d+)?[eE]\+0\d", re.ASCII)
NO_LABEL = "Give every row its label, drop the row, or set «missing» to skip."
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True, eq=False)
class Labels:
    """The distinct labels, and [n] positions among them, with -1 where a row has none."""

    values: list[Label]
    codes: Indices

    def to_array(self) -> NDArray[Any]:
        if (self.codes < 0).any():
            return np.array([*self.values, None], dtype=object)[self.codes]
        return np.array(self.values)[self.codes]


def typed_labels(column: Column) -> Labels:
    """Numbers or booleans if every cell spells one, and otherwise text.

    `NA` is a class among other words, and a missing label among numbers.
    """
    words, codes = column.distinct
    texts = [unicodedata.normalize("NFC", word) for word in words.to_pylist()]
    present = [text for text in texts if text not in MISSING]
    typed = _typed(present)
    spelled: dict[str, Label] = dict(zip(present, typed, strict=True))
    if len(set(typed)) < 2 or isinstance(typed[0], str):
        spelled = {text: text for text in texts} if len(texts) > len(present) else spelled
    places = {value: k for k, value in enumerate(dict.fromkeys(spelled.values()))}
    recoded = [places[spelled[text]] if text in spelled else -1 for text in texts]
    return Labels(list(places), np.array([*recoded, -1], dtype=np.intp)[codes])


def _typed(texts: Sequence[str]) -> Sequence[Label]:
    plain = [text.replace("−", "-") for text in texts]
    if all(_WHOLE.fullmatch(text) for text in plain):
        return [int(text) for text in plain]
    if all(_WHOLE.fullmatch(text) or _WHOLE_FLOAT.fullmatch(text) for text in plain):
        numbers = [float(text.replace(",", ".")) for text in plain]
        if all(number.is_integer() for number in numbers):
            return numbers
    if all(text.lower() in _TRUTH for text in texts):
        return [_TRUTH[text.lower()] for text in texts]
    return texts


def numbered_labels(numbers: Floats) -> Labels:
    """Grades such as 1.5, which only an ordinal problem has."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    values = distinct[~np.isnan(distinct)].tolist()
    return Labels(values, np.where(np.isnan(numbers), -1, codes))


def read_labels(table: Table, column: Column, limits: Limits, allows_gaps: bool = False) -> Labels:
    advice = "Name the column of class labels with «label_column»."
    if column.has_fractions:
        numbers = table.numbers_of(column)
        row = int(np.argmax(np.floor(numbers) < numbers))
        fix = f"Classes are words or whole numbers. {advice} For numbers, set «problem»."
        raise table.cell_error("invalid_label", column, row, fix, "label_column")
    limits.check("classes", len(column.distinct[0]), "label_column", advice)
    labels = typed_labels(column)
    if (labels.codes < 0).any() and not (allows_gaps and labels.values):
        row = int(labels.codes.argmin())
        raise table.cell_error("missing_label", column, row, NO_LABEL, "labels")
    return labels
