"""The columns that describe rows instead of scoring them: ids, folds, weights and the like."""

from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import NoReturn

import numpy as np

from stackweights.core.errors import InputError, show, suggest
from stackweights.core.headings import is_named, name_key, rank_as
from stackweights.files.names import model_name, says_prediction, says_score
from stackweights.files.scores.ids import ascends
from stackweights.files.scores.long_forms import find_long_form
from stackweights.files.scores.options import FileOptions
from stackweights.files.scores.sheets import Sheet, is_named_for_data
from stackweights.files.tables.table import Column

# With fewer rows, any column may be free of repeats by chance.
_FEWEST_ROWS_TO_TELL = 20
_AS_ASKED = "as asked"
_UNNAMED_RANK, _UNFAMILIAR_RANK = 3, 4


def find_structure(
    sheets: Sequence[Sheet],
    options: FileOptions,
    models: Collection[str] = (),
    needs_labels: bool = True,
) -> None:
    """Apply the options, then recognise the rest. Columns named as `models` are left alone."""
    _apply_options(sheets, options)
    shared_names = Counter(key for s in sheets for key in set(map(name_key, s.table.names)))
    for sheet in sheets:
        find_long_form(sheet, models)
        arrays = {c for matrix in (sheet.matrices | sheet.lists).values() for c in matrix}
        columns = [c for c in sheet.free if c.name not in models and c not in arrays]
        _claim_by_name(sheet, columns, needs_labels)
        if sheet.first_with("id") is None:
            _claim_id(sheet, [c for c in columns if c not in sheet.roles], shared_names)
        for column in columns:
            if column not in sheet.roles and _id_rank(column, sheet) is not None:
                _ignore_other_id(sheet, column)


def is_caret(sheet: Sheet) -> bool:
    return {"pred", "rowindex", "resample"} <= {name.lower() for name in _headings(sheet)}


def is_tidymodels(sheet: Sheet) -> bool:
    return any(name.lower().startswith(".pred_") for name in _headings(sheet))


def _headings(sheet: Sheet) -> list[str]:
    return [role.column for role in sheet.listed_roles() if role.reason != _AS_ASKED]


def counts_rows(column: Column) -> bool:
    """Whether the column is 0, 1, 2, … or 1, 2, 3, …"""
    numbers = column.numbers
    return numbers is not None and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def is_mere_count(column: Column) -> bool:
    return rank_as("id", column.name) is None and counts_rows(column)


def _apply_options(sheets: Sequence[Sheet], options: FileOptions) -> None:
    for role, names in options.columns.items():
        for name in names:
            _claim_named(sheets, role, name)
    for text in options.scores:
        if not [sheet for sheet in sheets if not sheet.is_for_labels and _force(sheet, text)]:
            _refuse_name(sheets, text, "score_columns")
    for pattern in options.ignored:
        found = [(sheet, column) for sheet in sheets for column in _matching(sheet, pattern)]
        # Arrays that are ignored never become columns.
        if not found and not any(sheet.table.form == "NumPy" for sheet in sheets):
            _refuse_name(sheets, pattern, "ignore_columns")
        for sheet, column in found:
            if column in sheet.free:
                sheet.ignore(column, _AS_ASKED)


def _claim_named(sheets: Sequence[Sheet], role: str, name: str) -> None:
    found = [(s, column) for s in sheets if (column := s.table.find(name)) is not None]
    if role == "label":
        found = _holding_labels(found or [(s, c) for s in sheets for c in _matching(s, name)])
    if not found:
        _refuse_name(sheets, name, f"{role}_column")
    for sheet, column in found:
        sheet.claim(column, role)
        sheet.has_given_id |= role == "id"


def _holding_labels(found: list[tuple[Sheet, Column]]) -> list[tuple[Sheet, Column]]:
    """Competition entries put predictions under the label's name."""
    in_labels_file = [(sheet, column) for sheet, column in found if sheet.is_for_labels]
    discrete = [(sheet, column) for sheet, column in found if not column.has_fractions]
    is_data_set = [(sheet, column) for sheet, column in found if is_named_for_data(sheet)]
    return in_labels_file or discrete or is_data_set or found


def _matching(sheet: Sheet, pattern: str) -> list[Column]:
    matches = [
        c
        for c in sheet.table.columns
        if pattern in (c.name, c.list_name) or fnmatchcase(c.name, pattern)
    ]
    return matches or list(filter(None, [sheet.table.find(pattern)]))


def _force(sheet: Sheet, text: str) -> bool:
    """Read COLUMN, COLUMN=MODEL or COLUMN=MODEL:CLASS, where the column's name may hold a `=`."""
    for cut in (len(text), *(i for i in reversed(range(len(text))) if text[i] == "=")):
        column = next((c for c in sheet.table.columns if c.name == text[:cut]), None)
        column = column or (None if "=" in text[:cut] else sheet.table.find(text[:cut]))
        if column is not None:
            model, _, label = text[cut + 1 :].partition(":")
            sheet.forced[column] = (model or None, label or None)
            return True
    return False


def _refuse_name(sheets: Sequence[Sheet], name: str, option: str) -> NoReturn:
    names = dict.fromkeys(name for sheet in sheets for name in sheet.table.names)
    message = f"No file has a column {show(name)}. {suggest(name, names)}"
    raise InputError("unknown_column", message, option)


def _claim_by_name(sheet: Sheet, columns: Sequence[Column], needs_labels: bool) -> None:
    given = {role.role for role in sheet.roles.values()}
    for column in columns:
        role = _named_role(sheet, column)
        if role in given:
            sheet.ignore(column, f"another column is the {role}")
        elif role in ("group", "time"):
            # Fractions in no order may as well be a model's.
            is_doubtful = column.has_fractions and not ascends(column.values()) and needs_labels
            ignore = sheet.ignore_aloud if is_doubtful else sheet.ignore
            ignore(column, f"«{role}_column»{' or «score_columns»' * is_doubtful} would use it")
        elif role is not None:
            sheet.claim(column, role)
            if role == "weight" and needs_labels and rank_as(role, column.name) != 0:
                sheet.warn(
                    "weight_column_guessed",
                    f"Column {show(column.name)} of {sheet.shown} is taken for the sample weight. "
                    "Confirm that with «weight_column», or leave it out with «ignore_columns».",
                )


def _named_role(sheet: Sheet, column: Column) -> str | None:
    name = column.name
    # A labels file may be the whole data set, where `weight` and `model` are features.
    is_plain = not sheet.is_for_labels
    if rank_as("weight", name) in (0, 1 if is_plain else 0) and column.numbers is not None:
        return "weight"
    if is_named("time", name) and not column.holds_shares:
        return "time"
    if column.has_fractions or column.is_empty:
        return None
    if name.lower() in ("id", "id2") and ".row" in map(str.lower, sheet.table.names):
        return "fold"
    roles = ("fold", "group", "repeat", "model") if is_plain else ("fold", "group")
    return next((role for role in roles if is_named(role, name)), None)


def _id_rank(column: Column, sheet: Sheet) -> int | None:
    """How surely the column identifies rows, from 0 for the surest."""
    name = column.name
    if column.has_fractions:
        is_first = column is sheet.table.columns[0]
        return 1 if is_first and rank_as("id", name) == 1 else None
    if column.is_empty:
        return None
    if (rank := rank_as("id", name)) is not None:
        return rank
    if is_named("index", name):
        return _UNNAMED_RANK
    if is_named("label", name) or says_score(name) or says_prediction(name) or not model_name(name):
        return None
    is_leading = column is sheet.table.columns[0] and len(sheet.table.columns) > 1
    is_telling = is_leading or sheet.table.n_rows >= _FEWEST_ROWS_TO_TELL
    is_candidate = is_telling and not column.holds_broken_fractions
    return _UNFAMILIAR_RANK if is_candidate and column.is_unique else None


def _claim_id(sheet: Sheet, columns: Sequence[Column], shared_names: Counter[str]) -> None:
    ranks = {c: rank for c in columns if (rank := _id_rank(c, sheet)) is not None}
    splitting = [c for c in sheet.all_with("model", "repeat", "fold") if len(c.distinct[0]) > 1]
    is_long = any(sheet.roles[column].role != "fold" for column in splitting)

    def merit(column: Column) -> tuple[bool, int, int, int]:
        rank = ranks[column]
        may_repeat = is_long or rank == 0
        is_fit = rank < _UNNAMED_RANK if may_repeat else column.is_unique
        only_counts = rank >= _UNNAMED_RANK and counts_rows(column)
        distinct = len(column.distinct[0]) if is_long else 0
        sharing = 0 if rank == _UNNAMED_RANK else shared_names[name_key(column.name)]
        return is_fit and not only_counts, sharing, -rank, distinct

    usable = [c for c, rank in ranks.items() if rank < 2 or is_long or c.is_unique]
    if usable:
        chosen = usable[0] if len(usable) == 1 else max(usable, key=merit)
        if not (is_long and chosen.is_unique):
            sheet.claim(chosen, "id")
        elif ranks[chosen] < 2:
            sheet.claim(chosen, "id")
            for column in sheet.all_with("model"):
                if column in splitting:
                    del sheet.roles[column]


def _ignore_other_id(sheet: Sheet, column: Column) -> None:
    chosen = sheet.first_with("id")
    if chosen is not None and chosen.name == column.name and not chosen.cells.equals(column.cells):
        problem = f"has two columns {show(column.name)} that differ. Join its parts on the id."
        raise sheet.error("id_mismatch", problem, "id_column")
    if rank_as("id", column.name) == 2 and not column.is_unique:
        # `rf_idx` may hold predicted classes, and `class_id` the labels.
        return
    sheet.ignore(column, "row numbers or another id")
