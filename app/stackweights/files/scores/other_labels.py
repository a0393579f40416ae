"""Labels that are not one class for each row: numbers, and sets of labels."""

import re
from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Label
from stackweights.core.headings import is_named, rank_as
from stackweights.files.labels import typed_labels
from stackweights.files.scores.class_groups import ClassNames, are_shares, find_groups
from stackweights.files.scores.label_columns import (
    MOST_GUESSED_CLASSES,
    label_candidates,
    named_labels,
)
from stackweights.files.scores.sheets import Sheet, is_named_for_data, is_named_for_labels
from stackweights.files.tables.table import Column
from stackweights.inputs.labels import match_classes

_MARK = r"labels?|y_true|y|true|truth|targets?|gold|actual"
_MARKED = re.compile(rf"(?:{_MARK})[:_. ](?!pred)(.+)|(.+)[:_. ](?:{_MARK})", re.IGNORECASE)
_MOST_MISSPELT_SHARE = 0.05


def claim_number_labels(sheets: Sequence[Sheet], is_declared: bool) -> bool:
    """Whether the labels are numbers. Competition entries put predictions under their name."""
    if given := [sheet.label_column for sheet in sheets if sheet.first_with("label")]:
        return is_declared or any(column.has_fractions for column in given)
    named = [column for sheet in sheets for column in named_labels(sheet)]
    if not is_declared and any(rank_as("label", column.name) != 2 for column in named):
        return False
    holders = [sheet for sheet in sheets if sheet.is_for_labels]
    if not holders and len(sheets) > 1:
        holders = [s for s in sheets if is_named_for_labels(s) or is_named_for_data(s)][:1]
    headings = {c.name for s in sheets if s not in holders for c in _numeric(s)}
    found = {}
    for sheet in holders or sheets:
        column = _find_numbers(sheet, headings if holders else None, is_declared)
        if column is not None:
            found[sheet] = column
    for sheet, column in found.items():
        sheet.claim(column, "label")
        sheet.is_for_labels = bool(holders)
    return bool(found)


def _numeric(sheet: Sheet) -> list[Column]:
    """Whole numbers without repeats may have been taken for ids."""
    return [
        column
        for column in sheet.table.columns
        if column.numbers_or_nan is not None and not column.is_empty and column not in sheet.forced
        if column not in sheet.roles or is_doubtful_id(sheet, column)
    ]


def is_doubtful_id(sheet: Sheet, column: Column) -> bool:
    role = sheet.roles.get(column)
    if (
        role is None
        or sheet.form != "plain"
        or is_named("id", column.name)
        or is_named("index", column.name)
    ):
        return False
    is_first = column is sheet.table.columns[0]
    return "another id" in role.reason or (
        role.role == "id" and not is_first and not sheet.has_given_id
    )


def _is_varied(column: Column) -> bool:
    """Too much so for classes."""
    if column.has_fractions:
        return True
    return len(column.distinct[0]) > min(MOST_GUESSED_CLASSES, max(20, len(column.cells) / 2))


def _find_numbers(sheet: Sheet, headings: set[str] | None, is_declared: bool) -> Column | None:
    """`headings` are those of the scores, if this is the file of labels."""
    classes = [] if is_declared else [c for c in label_candidates(sheet) if not _is_varied(c)]
    is_lone = len({*sheet.free, *_numeric(sheet), *sheet.forced}) == 1
    usable = [column for column in _numeric(sheet) if is_declared or _is_varied(column)]
    ranks = {c: rank for c in usable if (rank := rank_as("label", c.name)) is not None}
    named = min(ranks, key=ranks.__getitem__, default=None)
    if headings is None:
        others = any(_is_varied(column) for column in _numeric(sheet) if column is not named)
        is_score = named is None or (classes and (named.holds_shares or not others))
        return None if is_score or is_lone else named
    echoed = [column for column in usable if column.name in headings]
    if named is not None and (ranks[named] == 0 or not classes or named in echoed):
        return named
    if len(echoed) == 1:
        return echoed[0]
    return usable[0] if is_lone and usable and (is_declared or usable[0].has_fractions) else None


def are_quantities(sheets: Sequence[Sheet], most_classes: int) -> bool:
    """Whether the labels are whole numbers that no model scores, or votes for, as classes."""
    holder = min((s for s in sheets if s.first_with("label")), key=lambda s: not s.is_for_labels)
    column = holder.label_column
    if column.numbers is None or len(column.distinct[0]) < 3:
        return False
    if len(column.distinct[0]) > most_classes:
        return True
    labels = typed_labels(column)
    counts = np.sort(np.bincount(labels.codes[labels.codes >= 0]))
    scoring = [sheet for sheet in sheets if not sheet.is_for_labels]
    columns = [c for sheet in scoring for c in (*_numeric(sheet), *sheet.forced)]
    is_misspelt = len(counts) < 5 and counts[:-2].sum() < _MOST_MISSPELT_SHARE * counts.sum()
    fractions = [c for c in columns if c.has_fractions]
    if len(counts) < 3 or is_misspelt or (fractions and all(c.holds_shares for c in fractions)):
        return False
    names = ClassNames(sorted(labels.values))
    if any(_has_class_columns(sheet, names) for sheet in scoring):
        return False
    whole = [c for c in columns if c.numbers is not None and not c.has_fractions and not c.is_empty]
    # Beside estimates with fractions, a column of small whole numbers is a feature, not a vote.
    is_voted = not (fractions and len(counts) > 20) and any(
        _are_votes(c, labels.values) for c in whole
    )
    return not is_voted and any(c.numbers_or_nan is not None for c in columns)


def _has_class_columns(sheet: Sheet, names: ClassNames) -> bool:
    groups = [list(g.columns.values()) for g in find_groups(sheet.free, names, trusts_names=False)]
    forced = any(label is not None for _, label in sheet.forced.values())
    matrices = [*groups, *(sheet.matrices | sheet.lists).values()]
    return forced or any(len(m) == len(names.classes) or are_shares(m) for m in matrices)


def _are_votes(column: Column, classes: Sequence[Label]) -> bool:
    """But for one value, which may be an abstention."""
    if len(column.distinct[0]) > 2 * len(classes) + 2:
        return False
    places = match_classes(typed_labels(column).values, classes)
    return len(places) > 1 and places.count(None) <= (len(classes) <= 20)


def claim_label_set(sheets: Sequence[Sheet], is_declared: bool) -> dict[Sheet, dict[str, Column]]:
    """By file, the column of 0 and 1 for each label; nothing if rows have one class each."""
    is_given = any(sheet.first_with("label") for sheet in sheets)
    holders = [sheet for sheet in sheets if sheet.is_for_labels] or sheets
    named = set() if is_given or is_declared else {c for s in sheets for c in named_labels(s)}
    found = {}
    for sheet in holders:
        columns = sheet.all_with("label") if is_given else _flag_columns(sheet, sheets, is_declared)
        each = [column.flags for column in columns if column.flags is not None]
        # One of several labels may be called `y` or `target`. Beside them, such a column wins.
        if not 2 <= len(each) == len(columns) or not named <= set(columns):
            continue
        flags = np.column_stack(each)
        is_one_column = (flags == flags[:, :1]).all()
        if is_declared or ((np.nansum(flags, axis=1) > 1).any() and not is_one_column):
            found[sheet] = {_label_name(column): column for column in columns}
            for column in columns:
                sheet.claim(column, "label", label=_label_name(column))
    return found


def _label_name(column: Column) -> str:
    marked = _MARKED.fullmatch(column.name)
    return (marked[1] or marked[2]) if marked else column.name


def _flag_columns(sheet: Sheet, sheets: Sequence[Sheet], is_declared: bool) -> list[Column]:
    """Those that are marked as labels, as `label:news` is, or that the scores are named after."""
    flags = [column for column in sheet.free if column.flags is not None]
    marked = [column for column in flags if _MARKED.fullmatch(column.name)]
    if len(flags) < 2:
        return []
    scoring = [other for other in sheets if not other.is_for_labels]
    names = ClassNames([_label_name(column) for column in marked or flags])
    scores = [
        c
        for other in scoring
        for c in other.free
        if other is not sheet or c not in (marked or flags)
    ]
    places = (names.split(c.name) or names.split_from_start(c.name) for c in scores)
    echoed = sorted({place[1] for place in places if place})
    if len(echoed) > 1:
        return marked or [flags[k] for k in echoed]
    widths = {len(m) for other in scoring for m in (other.matrices | other.lists).values()}
    is_whole_file = sheet.is_for_labels and flags == sheet.free
    chosen = marked or (flags if is_whole_file else [])
    return chosen if is_declared or len(chosen) in widths else []
