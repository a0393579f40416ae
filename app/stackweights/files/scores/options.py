"""The options that say how to read files, apart from the fields of the request itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.files.roles import RequestFields
from stackweights.files.sources import Source

NAMED_ROLES = ("id", "label", "fold", "group", "time", "weight", "model")
FILE_OPTIONS = (
    *(f"{role}_column" for role in NAMED_ROLES),
    *("ignore_columns", "score_columns", "by_position", "decimal", "encoding"),
)
# A table is joined and sorted by its ids, which would part its rows from these arrays.
_NOT_WITH_TABLES = {
    "sample_weight": "«weight_column»",
    "folds": "«fold_column»",
    "groups": "«group_column»",
    "time": "«time_column»",
    "features": "«meta»",
    "models": "«NAME=FILE» or «score_columns»",
    "layout": "the columns' names",
}


@dataclass(frozen=True)
class FileOptions:
    labels: Source | None
    columns: dict[str, tuple[str, ...]]  # by role, its names in the different files
    ignored: tuple[str, ...]  # names, or patterns with * and ?
    scores: tuple[str, ...]  # COLUMN, COLUMN=MODEL or COLUMN=MODEL:CLASS
    by_position: bool
    decimal: str | None
    encoding: str | None

    def without_score_options(self) -> "FileOptions":
        return replace(self, ignored=(), scores=())


def split_options(options: Mapping[str, object]) -> tuple[FileOptions, RequestFields]:
    """The file options, and the rest."""
    fields = Fields(options, "")
    if "scores" in fields:
        message = "«scores» is given beside files of scores. Give one or the other."
        raise InputError("repeated_field", message, "scores")
    labels = options.get("labels")
    if labels is not None and not _is_source(labels):
        fix = "Beside files of scores, give the labels as a file or a column"
        fields.refuse("labels", f"{fix}. With curl, a file is -F labels=@FILE.")
    file_options = FileOptions(
        labels,
        {role: fields.texts(f"{role}_column") for role in NAMED_ROLES},
        fields.texts("ignore_columns"),
        fields.texts("score_columns"),
        fields.flag("by_position", False),
        fields.choice("decimal", (".", ","), None),
        fields.text("encoding", None),
    )
    taken = (*FILE_OPTIONS, "labels")
    return file_options, {k: v for k, v in options.items() if k not in taken and v is not None}


def refuse_row_fields(fields: RequestFields) -> None:
    for name, instead in _NOT_WITH_TABLES.items():
        if name in fields:
            message = f"«{name}» is only for an array that holds all models. Use {instead}."
            raise InputError("invalid_value", message, name)


def _is_source(value: object) -> TypeGuard[Source]:
    """Text is never a path: in an upload it would name a file on the server."""
    if isinstance(value, tuple) and len(value) == 2:
        return isinstance(value[1], bytes | Path)
    return isinstance(value, Path)
