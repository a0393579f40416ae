"""From files to sheets, and to bundles of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stackweights.core.errors import InputError, show, show_all
from stackweights.core.headings import is_named
from stackweights.core.limits import Limits
from stackweights.files.arrays import read_arrays, read_npy
from stackweights.files.names import split_source_name
from stackweights.files.scores.options import FileOptions
from stackweights.files.scores.sheets import Sheet
from stackweights.files.sources import Source, file_error, open_source
from stackweights.files.tables.any_table import parse_table
from stackweights.files.tables.lists import printed_lists
from stackweights.files.tables.table import Column, Table, check_width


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
            sheets.append(sheet_of_table(table, is_for_labels))
            table = sheets[-1].table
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


def sheet_of_table(table: Table, is_for_labels: bool = False) -> Sheet:
    columns = [place for c in table.columns for place in printed_lists(table, c) or [c]]
    check_width(table.file, len(columns))
    return Sheet(replace(table, columns=columns), is_for_labels, warnings=list(table.warnings))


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
            name, flat = _as_labels(file, name, flat)
        if flat.shape[1] == 1:
            columns.append(_column(name or "values", flat[:, 0]))
        else:
            stem = f"{name}_" if name else ""
            matrices[name] = [_column(f"{stem}{k}", flat[:, k]) for k in range(flat.shape[1])]
            columns += matrices[name]
    table = Table(file, columns, lengths.pop(), "NumPy", has_header=False)
    return Sheet(table, is_for_labels, matrices, classes)


def _bare_name(file: str) -> str:
    return split_source_name(file)[1].name


def _as_labels(file: str, name: str, matrix: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    """One-hot rows become one column. Rows with several labels stay as they are."""
    if matrix.dtype.kind not in "biuf" or not np.isin(matrix, (0, 1)).all():
        problem = f"has labels of shape [{show_all(matrix.shape)}]. Give one label for each row."
        raise file_error(file, "invalid_shape", problem, "labels")
    if (matrix.sum(axis=1) == 1).all():
        return name, matrix.argmax(axis=1)[:, None]
    return name or "labels", matrix.astype(np.int8)


def _column(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            values = values.astype(np.float64)
    elif values.dtype.kind == "M":
        values = values.astype(str)
    return Column.of_arrow(name, pa.array(values, from_pandas=True))
