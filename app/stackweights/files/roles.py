"""What each column of a file was taken for, to be shown to the user."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from stackweights.core.dataset import Label
from stackweights.core.errors import InputError, Notice, show_all, word

if TYPE_CHECKING:
    from stackweights.files.tables.numbers import Texts

# The body of a request, as JSON would hold it but with arrays. The core checks it.
RequestFields: TypeAlias = dict[str, Any]

_FEATURES = "feature_like_columns"
_ROW = re.compile(r"(?:\bat row |\brows \()(\d+)\b")


@dataclass(frozen=True)
class Role:
    """`role` is id, label, fold, repeat, group, time, weight, model, level, score, vote or ignored.

    A raw table also has the role feature, and an .npz request the role field.
    """

    file: str
    column: str
    role: str
    model: str | None = None
    label: Label | None = None  # the class, label or level that a score is for
    reason: str = ""  # why a column is ignored, with options marked as in a message

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "column": self.column,
            "role": self.role,
            "model": self.model,
            "class": self.label,
            "reason": word(self.reason) or None,
        }


@dataclass(frozen=True, eq=False)
class FileInput:
    """The fields of a request, and how they were found in the files."""

    fields: RequestFields
    roles: list[Role]
    warnings: list[Notice]
    forms: dict[str, str]  # by file, its size and how it was saved
    # By heading, Arrow arrays of the ids as they were written.
    id_columns: dict[str, "Texts"] = field(default_factory=dict)

    def warnings_with(self, others: Iterable[Notice]) -> list[Notice]:
        """The readers' warnings, then the fit's. Both look for features among the scores."""
        found = list(self.warnings)
        for notice in others:
            if notice.code != _FEATURES:
                found.append(notice.extended(self._place_of_row(notice.message)))
            elif all(own.code != _FEATURES for own in self.warnings):
                found.append(notice.extended(" «ignore_columns» leaves a column out."))
        return found

    @contextmanager
    def placing_rows(self) -> Iterator[None]:
        """Add to an error of the fit which row of the files it is about."""
        try:
            yield
        except InputError as error:
            message = error.template + self._place_of_row(error.message)
            raise type(error)(error.code, message, error.field) from None

    def _place_of_row(self, message: str) -> str:
        """The fit numbers the rows as they were joined, and knows no ids."""
        if not (named := _ROW.search(message)):
            return ""
        row = int(named[1])
        ids = [cells[row].as_py() for cells in self.id_columns.values() if row < len(cells)]
        return f" Row {row} has the id {show_all(ids)}." if ids else " Rows count from 0."

    @property
    def ids(self) -> list[str] | None:
        """One text for each row. The parts of an id in several columns are joined by tabs."""
        columns = [cells.fill_null("").to_pylist() for cells in self.id_columns.values()]
        return list(map("\t".join, zip(*columns, strict=True))) or None
