"""Which column holds the true classes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stackweights.core.errors import InputError, show, show_all
from stackweights.core.headings import name_key, rank_as
from stackweights.files.names import model_name, says_prediction, says_score, split_source_name
from stackweights.files.scores.sheets import Sheet, is_named_for_data, is_named_for_labels
from stackweights.files.scores.structure import is_tidymodels
from stackweights.files.tables.table import Column

MOST_GUESSED_CLASSES = 200


def mark_labels_file(sheets: Sequence[Sheet]) -> None:
    """Recognise a file of labels by its name, unless it holds scores too."""
    if len(sheets) > 1 and not any(sheet.is_for_labels for sheet in sheets):
        names = Counter(split_source_name(sheet.table.file)[1].name for sheet in sheets)
        for sheet in sheets:
            has_fractions = any(column.has_fractions for column in sheet.table.columns)
            sheet.is_for_labels = is_named_for_labels(sheet) and not has_fractions
            if names[split_source_name(sheet.table.file)[1].name] == 1 and _is_data_set(sheet):
                sheet.is_for_labels = True
                message = f"{sheet.shown} is taken for the data set, and only its labels are read."
                sheet.warn("labels_file_guessed", f"{message} Give it as «labels» to confirm that.")


def _is_data_set(sheet: Sheet) -> bool:
    """A competition's `train.csv`, whose features must not be taken for scores."""
    columns = sheet.table.columns
    if not is_named_for_data(sheet):
        return False
    if any(says_prediction(c.name) or says_score(c.name) for c in columns):
        return False
    fractions = [c.numbers for c in columns if c.has_fractions and c.numbers is not None]
    return len(fractions) != 1 and not (
        fractions and all(((f >= 0) & (f <= 1)).all() for f in fractions)
    )


def claim_label_columns(sheets: Sequence[Sheet], are_needed: bool, may_guess: bool = True) -> None:
    """Give the role to each file's label column. Without `may_guess`, there may be none."""
    is_given = any(sheet.first_with("label") for sheet in sheets)
    has_own_file = any(sheet.is_for_labels for sheet in sheets)
    for sheet in sheets:
        if sheet.first_with("label") is not None:
            continue
        named = named_labels(sheet)
        # Beside a labels file, `id,target` is a model's predicted labels.
        is_prediction = (
            len(sheet.free) == 1 and not sheet.forced and (has_own_file or not are_needed)
        )
        if sheet.is_for_labels:
            merged = None if named else _from_one_hot(sheet)
            candidates = label_candidates(sheet)
            echoed = _predicted_elsewhere(candidates, sheets)
            if echoed and not set(named) & set(echoed) and not _is_sure(named):
                named = []
            sheet.claim(
                merged or _choose(sheet, named or echoed or candidates, bool(named)), "label"
            )
        elif named and not is_prediction and (is_given or not are_needed):
            for column in named:
                sheet.ignore(column, "labels that are not needed")
        elif named and not is_prediction:
            sheet.claim(_choose(sheet, named, are_named=True), "label")
    if are_needed and may_guess and not any(sheet.first_with("label") for sheet in sheets):
        _guess_label_columns(sheets)
    for sheet in sheets:
        for column in named_labels(sheet) if sheet.first_with("label") else ():
            sheet.ignore(column, "another column is the label")


def named_labels(sheet: Sheet) -> list[Column]:
    """The columns with the surest name for labels."""
    usable = (c for c in sheet.free if not c.has_fractions and not c.is_empty)
    ranks = {c: rank for c in usable if (rank := rank_as("label", c.name)) is not None}
    surest = min(ranks.values(), default=0)
    # `class` beside `cat` and `dog` may hold that class's scores, if they are all 0 or 1.
    return [
        column
        for column, rank in ranks.items()
        if rank == surest and (rank < 2 or not sheet.first_with("label"))
    ]


def label_candidates(sheet: Sheet) -> list[Column]:
    """The columns that could be labels, going by their cells."""
    if len(sheet.free) == 1 and sheet.is_for_labels:
        return sheet.free
    candidates = _discrete(sheet)
    names = [name.casefold() for name in sheet.table.names]
    echoed = [
        column
        for column in candidates
        if all(
            any(name.endswith(word.casefold()) for name in names)
            for word in column.distinct[0].to_pylist()
        )
    ]
    if echoed and is_tidymodels(sheet):
        # A tuning parameter may take the values of a few classes.
        return [max(echoed, key=lambda column: len(column.distinct[0]))]
    return echoed or candidates


def _discrete(sheet: Sheet) -> list[Column]:
    return [
        column
        for column in sheet.free
        if not (column.has_fractions or _holds_predictions(sheet, column))
        and 2 <= len(column.distinct[0]) <= min(MOST_GUESSED_CLASSES, sheet.table.n_rows)
    ]


def _predicted_elsewhere(candidates: list[Column], sheets: Sequence[Sheet]) -> list[Column]:
    """Competition files head their scores with the label's name, or with its classes."""
    scoring = (sheet for sheet in sheets if not sheet.is_for_labels)
    headings = {c.name for sheet in scoring for c in sheet.free if c.has_fractions}
    return [
        column
        for column in candidates
        if column.name in headings or set(column.distinct[0].to_pylist()) == headings
    ]


def _is_sure(named: Sequence[Column]) -> bool:
    return any(rank_as("label", column.name) == 0 for column in named)


def _holds_predictions(sheet: Sheet, column: Column) -> bool:
    """`response` is the prediction in mlr3, and elsewhere what is predicted."""
    if name_key(column.name) == "response":
        return sheet.table.find("row_ids") is not None
    return says_prediction(column.name) or says_score(column.name)


def _from_one_hot(sheet: Sheet) -> Column | None:
    """Labels as a column of 0 and 1 for each class become one column of the classes' names."""
    columns = [c for c in sheet.free if c.numbers is not None and np.isin(c.numbers, (0, 1)).all()]
    if len(columns) < 2:
        return None
    flags = np.column_stack([column.values() for column in columns])
    if (flags.sum(axis=1) != 1).any():
        return None
    for column in columns:
        sheet.claim(column, "label")
    names = pa.array([column.name for column in columns])
    return Column.of_arrow(columns[0].name, names.take(flags.argmax(axis=1)))


def _choose(sheet: Sheet, columns: Sequence[Column], are_named: bool) -> Column:
    if not columns:
        problem = f"has no column of labels among {show_all(sheet.table.names)}."
        raise sheet.error(
            "labels_not_found", f"{problem} Name it with «label_column».", "label_column"
        )
    if any(not column.cells.equals(columns[0].cells) for column in columns[1:]):
        names = show_all(column.name for column in columns)
        problem = f"could have its labels in any of {names}. Name one with «label_column»."
        if not are_named:
            problem += " If all are votes, give «classes» and set «method» to dawid_skene."
        raise sheet.error("ambiguous_labels", problem, "label_column")
    if are_named:
        sheet.rivals = [column for column in _discrete(sheet) if column not in columns]
    is_plain = len(sheet.free) == 1 or is_tidymodels(sheet)
    if not are_named and not is_plain:
        message = f"Column {show(columns[0].name)} of {sheet.shown} is taken for the labels."
        sheet.warn(
            "label_column_guessed", f"{message} Set «label_column» to confirm or change that."
        )
    return columns[0]


def _guess_label_columns(sheets: Sequence[Sheet]) -> None:
    """A file with one discrete column and no scores may be one model's votes, so it comes last."""
    found = [(sheet, columns) for sheet in sheets if (columns := label_candidates(sheet))]
    mixed = [(sheet, columns) for sheet, columns in found if len(sheet.free) > 1]
    if not mixed and (len(found) != 1 or not model_name(found[0][1][0].name)):
        raise InputError(
            "labels_not_found",
            "No file has a column of true labels, such as 'target' or 'label'. Name the column "
            "with «label_column», or its file with «labels».",
            "labels",
        )
    for sheet, columns in mixed or found:
        sheet.claim(_choose(sheet, columns, are_named=False), "label")
