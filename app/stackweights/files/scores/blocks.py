"""Which columns are which model's scores for classes."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Label
from stackweights.core.errors import show, show_all, suggest
from stackweights.core.grades import scale_of
from stackweights.files.labels import typed_labels
from stackweights.files.names import model_name, says_measure, says_prediction, says_score
from stackweights.files.scores.class_groups import (
    are_shares,
    find_groups,
    is_class_pair,
)
from stackweights.files.scores.echoes import without_echoes
from stackweights.files.scores.evidence import agrees, without_measures
from stackweights.files.scores.setting import USE_IT, Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import is_caret, is_tidymodels
from stackweights.files.tables.table import Column
from stackweights.inputs.labels import match_classes


def find_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    """Columns that are no scores are marked as ignored."""
    blocks = [*_forced_blocks(sheet, setting), *_matrix_blocks(sheet, setting)]
    taken = {column for block in blocks for column in block.columns.values()}
    free = [column for column in sheet.free if column not in taken]
    unnamed = [column for column in free if not _is_known_model(column.name, setting)]
    trusts_names = setting.models is not None or not setting.has_one_class_per_row
    for group in find_groups(unnamed, setting.names, trusts_names):
        written = re.sub(r"[\W_]p$", "", group.stem).strip("_-. :/([='\"")
        stem = "" if written.lower() in ("x", "v") else setting.stem_of(written)
        blocks.append(Block(written, stem, dict(sorted(group.columns.items()))))
        taken.update(group.columns.values())
        if group.is_by_position:
            headings = show_all(column.name for _, column in sorted(group.columns.items()))
            message = (
                f"Columns {headings} of {sheet.shown} are taken, in this order, for the classes"
            )
            sheet.warn("classes_by_position", f"{message} {show_all(setting.names.classes)}.")
    rest = _without_parameters(sheet, [column for column in free if column not in taken])
    singles = (_single(sheet, column, setting, len(free) == 1) for column in rest)
    blocks = without_measures(sheet, [*blocks, *filter(None, singles)], setting)
    blocks = without_echoes(sheet, blocks, setting)
    _refuse_hidden_classes(sheet, blocks, setting)
    return blocks


def _is_known_model(heading: str, setting: Setting) -> bool:
    """`rf_test` is the model `rf`, unless `test` is a class."""
    known = setting.models or ()
    if heading.isdigit() and f"model_{heading}" in known:
        return True
    if heading in known or model_name(heading) not in known:
        return heading in known
    ending, opening = setting.names.split(heading), setting.names.split_from_start(heading)
    return not any(
        found and model_name(found[0]).strip("_-. ") in known for found in (ending, opening)
    )


def _forced_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    classes = setting.names.classes
    by_model: dict[tuple[str, str], dict[int | None, Column]] = defaultdict(dict)
    for column, (model, label) in sheet.forced.items():
        position = None if label is None else match_classes([label], classes)[0]
        if label is not None and position is None:
            problem = f"has no class {show(label)}. {suggest(label, map(str, classes))}"
            raise sheet.error("unknown_class", problem, "score_columns")
        columns = by_model[model or column.name, model or setting.stem_of(column.name)]
        if columns and (position in columns or None in (position, *columns)):
            problem = f"has several columns for model {show(model)}. Give each its own :CLASS."
            raise sheet.error("repeated_model", problem, "score_columns")
        columns[position] = column
    return [
        Block(*names, columns, None in columns and _is_vote(columns[None], setting), True)
        for names, columns in by_model.items()
    ]


def _matrix_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    """A matrix has a column for each class or, with two classes, perhaps for each model."""
    classes, blocks = setting.names.classes, []
    lists = {name: places for name, places in sheet.lists.items() if len(places) == len(classes)}
    for name, columns in (sheet.matrices | lists).items():
        if not set(columns) <= set(sheet.free):
            continue
        is_alone = not setting.is_one_of_several and len(sheet.matrices | lists) == 1
        is_alone &= setting.has_one_class_per_row and not (name in lists and setting.stem_of(name))
        has_votes = not any(c.has_fractions for c in columns) and not are_shares(columns)
        if is_alone and (has_votes or (len(classes) == 2 and not _is_pair(columns, setting))):
            continue
        order: Sequence[int | None] = range(len(classes))
        if sheet.classes is not None:
            order = match_classes(sheet.classes.ravel().tolist(), classes)
        if len(columns) != len(order) or None in order:
            problem = f"has {len(columns)} scores in each row, for the classes {show_all(classes)}."
            raise sheet.error(
                "classes_needed", f"{problem} Name each column's class with «classes».", "classes"
            )
        blocks.append(Block(name, setting.stem_of(name), dict(zip(order, columns, strict=True))))
    return blocks


def _is_pair(columns: Sequence[Column], setting: Setting) -> bool:
    if len(columns) != 2:
        return are_shares(columns)
    if setting.models is not None:
        return "model_1" not in setting.models and columns[1].name not in setting.models
    return is_class_pair(columns, is_doubtful=True)


def _without_parameters(sheet: Sheet, columns: Sequence[Column]) -> list[Column]:
    """caret and tidymodels list each row's tuning parameters. In caret they tell models apart."""
    if not (is_caret(sheet) or is_tidymodels(sheet)):
        return list(columns)
    for column in columns:
        if says_prediction(column.name):
            continue
        if is_caret(sheet) and len(column.distinct[0]) > 1 and not _has_unique_ids(sheet):
            sheet.claim(column, "model")
        else:
            sheet.ignore(column, "not a prediction")
    return [column for column in columns if column not in sheet.roles]


def _has_unique_ids(sheet: Sheet) -> bool:
    return all(column.is_unique for column in sheet.all_with("id"))


def _single(sheet: Sheet, column: Column, setting: Setting, is_alone: bool) -> Block | None:
    stem = setting.stem_of(column.name)
    if not setting.has_one_class_per_row:
        reason: str | None = "it names no label" if column.has_fractions else "text"
    elif _is_vote(column, setting):
        return Block(column.name, stem, {None: column}, is_vote=True)
    else:
        is_wanted = is_alone or setting.expects(column.name)
        reason = None if is_wanted else _why_no_score(sheet, column, setting)
        if reason is None and (setting.takes_lone_numbers or is_wanted):
            is_vote = column.numbers is None and not column.holds_broken_fractions
            return Block(column.name, stem, {None: column}, is_vote)
    is_plain = reason in ("text", "constant") or says_measure(column.name)
    ignore = sheet.ignore if is_plain or setting.models is not None else sheet.ignore_aloud
    ignore(column, reason or "one score, but more than two classes; check «problem»")
    return None


def _why_no_score(sheet: Sheet, column: Column, setting: Setting) -> str | None:
    numbers = column.numbers
    if column.has_fractions or column.holds_broken_fractions:
        return None
    if (odd := _odd_vote(column, setting)) is not None and not says_score(column.name):
        return (
            f"classes and {show(odd)}; if that means no vote, set «abstain» to it, or else {USE_IT}"
        )
    if numbers is None:
        return "text"
    if column.is_empty:
        return "empty"
    present = numbers[~np.isnan(numbers)]
    if present.min() == present.max():
        return "constant"
    if says_score(column.name) or np.isin(present, (0, 1)).all():
        return None
    if setting.target.problem == "ordinal" and sheet.truth is not None:
        grades = np.append(scale_of(setting.target.classes), np.nan)
        if agrees(numbers, grades[np.nan_to_num(sheet.truth, nan=-1).astype(np.intp)]):
            return None
    return f"whole numbers; {USE_IT}"


def _odd_vote(column: Column, setting: Setting) -> Label | None:
    """The one value that is no class, in a column that otherwise holds votes."""
    classes = setting.names.classes
    if not 2 <= len(column.distinct[0]) <= len(classes) + 1:
        return None
    values = typed_labels(column).values
    odd = [v for v, k in zip(values, match_classes(values, classes), strict=True) if k is None]
    is_flag = set(values) <= {0, 1}
    return odd[0] if len(odd) == 1 < len(values) and not is_flag else None


def _is_vote(column: Column, setting: Setting) -> bool:
    """Whether the cells are classes. A few misspelt words are reported later."""
    classes = setting.names.classes
    if column.has_fractions or column.is_empty or len(column.distinct[0]) > 2 * len(classes) + 2:
        return False
    votes = typed_labels(column)
    matched = np.array([k is not None for k in match_classes(votes.values, classes)])
    if column.numbers is None:
        return bool(matched[votes.codes[votes.codes >= 0]].mean() > 0.5)
    is_varied = len(votes.values) > 1 or setting.models is not None or setting.allows_gaps
    return bool(matched.all()) and is_varied


def _refuse_hidden_classes(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> None:
    """Columns that sum to 1 are one model's classes, though the labels spell those otherwise."""
    if setting.models is not None or sheet.table.n_rows < 3 or not setting.has_one_class_per_row:
        return
    loose = [c for b in blocks if None in b.columns and not b.is_forced for c in b.columns.values()]
    loose += [c for c in sheet.all_with("ignored") if sheet.roles[c].reason.startswith("one score")]
    families = defaultdict(list)
    for column in loose:
        families[re.sub(r"[^\W_]*$", "", column.name)].append(column)
    for family in families.values():
        if len(family) > 1 and any(c.has_fractions for c in family) and are_shares(family):
            raise sheet.error(
                "classes_needed",
                f"has columns {show_all(c.name for c in family)} that sum to 1, but the labels are "
                f"{show_all(setting.names.classes)}. Name the classes in order with «classes».",
                "classes",
            )
