"""One file, and the roles that its columns have been given so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stackweights.core.dataset import Label
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.headings import is_named
from stackweights.core.limits import Limits
from stackweights.files.arrays import read_arrays, read_npy
from stackweights.files.names import model_name, split_source_name
from stackweights.files.roles import Role
from stackweights.files.scores.options import FileOptions
from stackweights.files.sources import Source, file_error, open_source, show_file
from stackweights.files.tables.any_table import parse_table
from stackweights.files.tables.table import Column, Table, check_width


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

    @property
    def shown(self) -> str:
        return show_file(self.table.file)

    @property
    def free(self) -> list[Column]:
        """The columns whose role is still open."""
        return [c for c in self.table.columns if c not in self.roles and c not in self.forced]

    @property
    def label_column(self) -> Column:
        """The last to get the role, since one-hot columns are followed by their merger."""
        return self.all_with("label")[-1]

    @cached_property
    def id_column(self) -> Column:
        """The id, or all parts of an id in several columns. Read it once the roles are given."""
        first, *more = columns = self.all_with("id")
        if not more:
            return first
        joined = pc.binary_join_element_wise(*(column.cells for column in columns), "\t")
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

    def listed_roles(self) -> list[Role]:
        for column in self.table.columns:
            if column not in self.roles:
                self.ignore(column, "")
        return [self.roles[column] for column in self.table.columns]


@dataclass(frozen=True, eq=False)
class Bundle:
    """A NumPy file with all the models' scores in one array, and perhaps a whole request."""

    file: str
    arrays: dict[str, NDArray[Any]]


def load(
    sources: Sequence[Source], options: FileOptions, limits: Limits
) -> tuple[list[Sheet], list[Bundle]]:
    """The limits hold for all the files together."""
    if not sources:
        raise InputError("missing_field", "No file is given. Name the files of scores.", "files")
    limits.check("models", len(sources) - 1, "files")
    sheets, bundles = [], []
    spent = cells = 0
    for position, source in enumerate([*sources, *filter(None, [options.labels])]):
        content = open_source(source, limits, spent)
        is_for_labels = position == len(sources)
        if content.kind not in ("npy", "zip"):
            table = parse_table(
                content, limits, decimal=options.decimal, encoding=options.encoding, spent=spent
            )
            sheets.append(Sheet(table, is_for_labels, warnings=list(table.warnings)))
            spent += max(content.size, table.n_rows * len(table.columns))
            cells += table.n_rows * len(table.columns)
        else:
            is_single = content.kind == "npy"
            arrays = (
                {"": read_npy(content, limits)}
                if is_single
                else read_arrays(content, limits, spent)
            )
            spent += sum(array.nbytes for array in arrays.values())
            cells += sum(array.size for array in arrays.values())
            if _is_bundle(content.name, arrays, len(sources)) and not is_for_labels:
                bundles.append(Bundle(content.name, arrays))
                continue
            sheets.append(_sheet_of_arrays(content.name, arrays, options, is_for_labels))
        limits.check("cells", cells, "files")
    lengths = {sheet.table.n_rows for sheet in sheets}
    lengths |= {len(array) for b in bundles for array in b.arrays.values() if array.ndim > 1}
    for sheet in sheets:
        if sheet.table.n_rows - 1 in lengths:
            sheet.table = _without_default_heading(sheet.table)
    return sheets, bundles


def _without_default_heading(table: Table) -> Table:
    """pandas heads an unnamed series with `0`. Only the other files show that it is no label."""
    if table.names != ["0"] or table.has_header:
        return table
    cells = table.columns[0].cells
    if cells[0].as_py() != "0":
        return table
    return Table(table.file, [Column.of_arrow("0", cells[1:])], table.n_rows - 1, "text")


def _is_bundle(file: str, arrays: dict[str, NDArray[Any]], n_sources: int) -> bool:
    if "options" in arrays or any(name.startswith("scores/") for name in arrays):
        return True
    is_alone = n_sources == 1 and split_source_name(file)[0] is None
    names_models = "models" in arrays or "names" in arrays or (is_alone and "scores" in arrays)
    return names_models or any(array.ndim > 2 for array in arrays.values())


def _sheet_of_arrays(
    file: str, arrays: dict[str, NDArray[Any]], options: FileOptions, is_for_labels: bool
) -> Sheet:
    classes = arrays.pop("classes", None)
    arrays = {
        name: array
        for name, array in arrays.items()
        if array.ndim and not (name and any(fnmatchcase(name, p) for p in options.ignored))
    }
    lengths = {len(array) for array in arrays.values()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{show(k)} {len(array):,}" for k, array in list(arrays.items())[:6])
        problem = f"has arrays of different lengths: {sizes}. Leave some out with «ignore_columns»."
        raise file_error(file, "length_mismatch", problem, "ignore_columns")
    if not arrays or not all(array.size for array in arrays.values()):
        raise file_error(file, "empty_file", "has no rows. Save one value or row for each sample.")
    check_width(file, sum(array.size // len(array) for array in arrays.values()))
    columns, matrices = [], {}
    holds_labels = is_for_labels or is_named("label", _bare_name(file))
    for name, array in arrays.items():
        flat = array.reshape(len(array), -1)
        if flat.shape[1] > 1 and (is_named("label", name) or (holds_labels and not name)):
            flat = _from_one_hot(file, flat)[:, None]
        if flat.shape[1] == 1:
            columns.append(_column(name or "values", flat[:, 0]))
        else:
            stem = f"{name}_" if name else ""
            matrices[name] = [_column(f"{stem}{k}", flat[:, k]) for k in range(flat.shape[1])]
            columns += matrices[name]
    return Sheet(Table(file, columns, lengths.pop(), "NumPy"), is_for_labels, matrices, classes)


def _bare_name(file: str) -> str:
    return split_source_name(file)[1].name


def is_named_for_labels(sheet: Sheet) -> bool:
    """`labels.csv`, `y_true.npy`, `train_labels.csv` or `labels=anything.csv`."""
    given, path = split_source_name(sheet.table.file)
    name = given or path.name
    words = name.lower().replace("-", "_").split("_")
    others = "_".join(word for word in words if not is_named("label", word))
    says_labels = others != "_".join(words) and not model_name(others) and "pred" not in others
    return is_named("label", name) or says_labels


def _from_one_hot(file: str, matrix: NDArray[Any]) -> NDArray[Any]:
    is_numeric = matrix.dtype.kind in "biuf"
    if not (is_numeric and np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all()):
        problem = f"has labels of shape [{show_all(matrix.shape)}]. Give one label for each row."
        raise file_error(file, "invalid_shape", problem, "labels")
    return np.asarray(matrix.argmax(axis=1))


def _column(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            values = values.astype(np.float64)
    elif values.dtype.kind == "M":
        values = values.astype(str)
    return Column.of_arrow(name, pa.array(values, from_pandas=True))
