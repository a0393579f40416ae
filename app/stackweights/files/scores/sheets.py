"""One file, and the roles that its columns have been given so far."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

import pyarrow.compute as pc
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Label
from stackweights.core.errors import InputError, Notice, show
from stackweights.core.headings import is_named, name_key
from stackweights.files.names import model_name, split_source_name
from stackweights.files.roles import Role
from stackweights.files.sources import file_error, show_file
from stackweights.files.tables.table import Column, Table


@dataclass(eq=False)
class Sheet:
    table: Table
    is_for_labels: bool = False  # given as the labels file, so none of its columns is a score
    matrices: dict[str, list[Column]] = field(default_factory=dict)  # numpy's, split by column
    classes: NDArray[Any] | None = None  # an .npz may name its matrices' columns
    roles: dict[Column, Role] = field(default_factory=dict)
    # Columns that the user called scores, with the model and the class if those were given too.
    forced: dict[Column, tuple[str | None, str | None]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    # [rows] or [rows, labels]: numbers, or positions in the classes. NaN where a row has none.
    truth: Floats | None = None
    rivals: list[Column] = field(default_factory=list)  # of a label column chosen by its name
    form: Literal["plain", "votes", "forecasts"] = "plain"  # the last two are long and sparse
    # For one of a model's several files: their common name, and this one's place among them.
    family: str | None = None
    place: int | None = None
    has_given_id: bool = False  # by an option
    made_id: Column | None = None  # for a fold's file that has no ids

    @property
    def name(self) -> str:
        """The file's name, as far as it names models."""
        return self.family or self.table.file

    @property
    def id_columns(self) -> list[Column]:
        """A forecast's date and place identify it, whatever other role they have."""
        if self.form != "forecasts":
            return self.all_with("id")
        return sorted(self.all_with("id", "time", "group"), key=self.table.columns.index)

    @property
    def shown(self) -> str:
        return show_file(self.table.file)

    @property
    def free(self) -> list[Column]:
        """The columns whose role is still open."""
        return [c for c in self.table.columns if c not in self.roles and c not in self.forced]

    @property
    def lists(self) -> dict[str, list[Column]]:
        """By the heading of a column of lists, a column for each place."""
        places = (column for column in self.table.columns if column.list_name is not None)
        return {str(name): list(run) for name, run in groupby(places, lambda c: c.list_name)}

    @property
    def label_column(self) -> Column:
        """The last to get the role, since one-hot columns are followed by their merger."""
        return self.all_with("label")[-1]

    @property
    def id_column(self) -> Column:
        return self.made_id or self._written_id

    @cached_property
    def _written_id(self) -> Column:
        """The id, or all parts of an id in several columns. Read it once the roles are given."""
        columns = self.id_columns
        if len(columns) == 1:
            return columns[0]
        cells = [column.cells for column in columns]
        if self.form == "forecasts":
            in_order = sorted(columns, key=lambda column: name_key(column.name))
            cells = [column.cells.fill_null("") for column in in_order]
        joined = pc.binary_join_element_wise(*cells, "\t")
        return Column("id", lambda: joined)

    def claim(
        self, column: Column, role: str, model: str | None = None, label: Label | None = None
    ) -> None:
        self.roles[column] = Role(self.table.file, column.name, role, model, label)

    def ignore(self, column: Column, reason: str) -> None:
        self.roles[column] = Role(self.table.file, column.name, "ignored", reason=reason)

    def all_with(self, *roles: str) -> list[Column]:
        return [column for column, role in self.roles.items() if role.role in roles]

    def first_with(self, role: str) -> Column | None:
        return next(iter(self.all_with(role)), None)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code, message))

    def error(self, code: str, problem: str, option: str = "files") -> InputError:
        return file_error(self.table.file, code, problem, option)

    def ignore_aloud(self, column: Column, reason: str) -> None:
        self.ignore(column, reason)
        message = f"Column {show(column.name)} of {self.shown} is ignored: {reason}."
        self.warn("column_ignored", message)

    def listed_roles(self, rest: str = "ignored") -> list[Role]:
        file = self.table.file
        return [self.roles.get(c) or Role(file, c.name, rest) for c in self.table.columns]


def is_named_for_labels(sheet: Sheet) -> bool:
    """`labels.csv`, `y_true.npy`, `train_labels.csv` or `labels=anything.csv`."""
    given, path = split_source_name(sheet.table.file)
    name = given or path.name
    words = name.lower().replace("-", "_").split("_")
    others = "_".join(word for word in words if not is_named("label", word))
    says_labels = others != "_".join(words) and not model_name(others) and "pred" not in others
    return is_named("label", name) or says_labels


def is_named_for_data(sheet: Sheet) -> bool:
    given, path = split_source_name(sheet.table.file)
    names = ("train", "training", "train_data", "data", "dataset")
    return not given and name_key(path.name) in names
