"""What each column of a file was taken for, to be shown to the user."""

from dataclasses import dataclass
from typing import Any

from stackweights.profiles.data import Label


@dataclass(frozen=True)
class Role:
    """`role` is id, label, fold, repeat, group, time, weight, model, score, vote or ignored.

    A raw table also has the role feature, and an .npz request the role field.
    """

    file: str
    column: str
    role: str
    model: str | None = None
    label: Label | None = None  # the class that a score is for
    reason: str = ""  # why a column is ignored

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "column": self.column,
            "role": self.role,
            "model": self.model,
            "class": self.label,
        }
