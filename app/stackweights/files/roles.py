"""What each column of a file was taken for, to be shown to the user."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from stackweights.core.dataset import Label
from stackweights.core.errors import Notice, word

if TYPE_CHECKING:
    from stackweights.files.tables.numbers import Texts

# The body of a request, as JSON would hold it but with arrays. The core checks it.
RequestFields: TypeAlias = dict[str, Any]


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
    # For a prediction, by heading, Arrow arrays of the ids as they were written.
    id_columns: dict[str, "Texts"] = field(default_factory=dict)

    def warnings_with(self, others: Iterable[Notice]) -> list[Notice]:
        """The readers' warnings, then the fit's. Both look for features among the scores."""
        said = {warning.code for warning in self.warnings} & {"feature_like_columns"}
        return [*self.warnings, *(warning for warning in others if warning.code not in said)]

    @property
    def ids(self) -> list[str] | None:
        """One text for each row. The parts of an id in several columns are joined by tabs."""
        columns = [cells.fill_null("").to_pylist() for cells in self.id_columns.values()]
        return list(map("\t".join, zip(*columns, strict=True))) or None
