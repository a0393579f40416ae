"""Tasks for the corpus, from a wide table of results and a folder of the data sets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.headings import name_key
from stackweights.core.limits import Limits
from stackweights.files.raw_data import read_raw_data
from stackweights.files.sources import file_error
from stackweights.files.tables.any_table import read_table
from stackweights.files.tables.table import Table
from stackweights.prior import Task, compute_meta, compute_meta_pca
from stackweights.prior.meta.names import META_FEATURES, Meta
from stackweights.prior.task_fields import parse_task
from stackweights.prior.tasks import is_higher_better

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".arff", ".parquet")
_KINSHIP = ("family", "domain")


@dataclass(frozen=True)
class ResultsOptions:
    metric: str = "accuracy"
    higher_is_better: bool | None = None  # None: as the metric's name says
    keep_zeros: bool = False  # where higher is better, a 0 is otherwise a failed run
    prefix: str = ""  # of the tasks' names, but not of their families
    data: Path | None = None
    label_column: str | None = None


@dataclass
class _Row:
    results: dict[str, float] = field(default_factory=dict)
    meta: dict[str, float] = field(default_factory=dict)
    kinship: dict[str, str] = field(default_factory=dict)


def read_past_results(
    path: Path, options: ResultsOptions, limits: Limits, progress: Callable[[float, str], None]
) -> tuple[list[Task], list[Notice]]:
    """A row for each task, with its name first, and a column for each algorithm.

    Columns named `family`, `domain` or as a meta-feature describe the task instead. So does a
    `MANIFEST.csv` beside the data sets, with the columns `name`, `family` and `domain`.
    """
    table = read_table(path, limits)
    rows = _read_rows(table, options)
    files = _data_files(options.data)
    kinship = _read_kinship(files.get("manifest"), limits)
    tasks, undescribed, empty = [], [], []
    warnings = dict.fromkeys(table.warnings)
    for done, (name, row) in enumerate(rows.items()):
        progress(done / len(rows), name)
        if len(row.results) < 2:
            empty.append(name)
            continue
        fields: dict[str, object] = {"name": options.prefix + name, "family": name}
        fields |= kinship.get(name, {}) | row.kinship
        fields |= {"metric": options.metric, "higher_is_better": options.higher_is_better}
        fields |= {"results": row.results, "meta": row.meta}
        if source := files.get(name) or files.get(name_key(name)):
            meta, fields["meta_pca"], notices = describe_file(source, options.label_column, limits)
            fields["meta"] = meta | row.meta
            warnings |= dict.fromkeys(notices)
        elif not row.meta:
            undescribed.append(name)
        task, notices = _parse(fields, table.file)
        tasks.append(task)
        warnings |= dict.fromkeys(notices)
    if not tasks:
        problem = "has no row with two results. Give a row per task and a column per algorithm."
        raise file_error(table.file, "no_comparison", problem)
    return tasks, [*warnings, *_gaps(empty, undescribed)]


def _read_rows(table: Table, options: ResultsOptions) -> dict[str, _Row]:
    """The fields that the table gives each task, by its name."""
    first, *columns = table.columns
    higher = options.higher_is_better
    higher = is_higher_better(options.metric) if higher is None else higher
    rows: dict[str, _Row] = {}
    for i, name in enumerate(first.texts()):
        if name is None or name in rows:
            fix = "Give every task a name of its own in the first column."
            raise table.cell_error("invalid_value", first, i, fix, "files")
        rows[name] = _Row()
    if repeated := [name for name in set(table.names) if table.names.count(name) > 1]:
        problem = f"has two columns named {show_all(sorted(repeated))}. Rename or remove one."
        raise file_error(table.file, "repeated_key", problem)
    for column in columns:
        if (key := column.name.lower()) in _KINSHIP:
            for row, text in zip(rows.values(), column.texts(), strict=True):
                row.kinship |= {key: text} if text else {}
            continue
        is_meta = column.name in META_FEATURES
        zero_fails = not is_meta and higher and not options.keep_zeros
        for row, number in zip(rows.values(), table.numbers_of(column).tolist(), strict=True):
            if not (math.isnan(number) or (zero_fails and number == 0)):
                (row.meta if is_meta else row.results)[column.name] = number
    return rows


def _data_files(folder: Path | None) -> dict[str, Path]:
    """The folder's tables by name, both as written and without case and punctuation."""
    if folder is None:
        return {}
    named = {}
    for path in sorted(folder.iterdir()):
        plain = Path(path.name.removesuffix(".gz"))
        if plain.suffix.lower() in _TABLE_SUFFIXES:
            named[plain.stem] = path
    return {key: path for name, path in named.items() if (key := name_key(name))} | named


def _read_kinship(path: Path | None, limits: Limits) -> dict[str, dict[str, str]]:
    if path is None:
        return {}
    table = read_table(path, limits)
    columns = {key: column.texts() for key in _KINSHIP if (column := table.find(key))}
    return {
        name: {key: text for key, texts in columns.items() if (text := texts[i])}
        for i, name in enumerate((table.find("name") or table.columns[0]).texts())
        if name
    }


def describe_file(
    path: Path, label_column: str | None, limits: Limits
) -> tuple[Meta, Meta, list[Notice]]:
    """A data set's meta-features, those of its PCA-reduced copy, and the reader's warnings."""
    data = read_raw_data(path, label_column, limits)
    try:
        table = data.features, data.labels
        return compute_meta(*table), compute_meta_pca(*table), data.warnings
    except InputError as error:
        raise file_error(str(path), error.code, f"cannot be described. {error.template}") from None


def _parse(fields: dict[str, object], file: str) -> tuple[Task, list[Notice]]:
    try:
        return parse_task(fields)
    except InputError as error:
        problem = f"has a fault in the row of {show(fields['name'])}. {error.template}"
        raise file_error(file, error.code, problem) from None


def _gaps(empty: list[str], undescribed: list[str]) -> list[Notice]:
    warnings = []
    if empty:
        message = f"Rows with fewer than two results were left out: {show_all(empty)}."
        warnings.append(Notice("no_comparison", message))
    if undescribed:
        message = (
            f"No data set was found for {show_all(undescribed)}. Without meta-features, a task "
            "counts with the average similarity. Put each task's table in the folder of «data»."
        )
        warnings.append(Notice("no_meta_features", message))
    return warnings
