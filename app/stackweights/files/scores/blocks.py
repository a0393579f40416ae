"""Which columns are which model's scores."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.errors import show, show_all, suggest
from stackweights.core.headings import is_named, name_key
from stackweights.files.labels import typed_labels
from stackweights.files.names import model_name, says_measure, says_prediction, says_score
from stackweights.files.scores.class_groups import (
    ClassNames,
    are_shares,
    find_groups,
    is_class_pair,
)
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import is_caret, is_tidymodels
from stackweights.files.tables.table import Column
from stackweights.inputs.labels import match_classes

_MLJAR_ENDING = re.compile(r"_0_for_.+_1_for_.+", re.IGNORECASE)
_USE_IT = "«score_columns» would use it"


@dataclass(frozen=True, eq=False)
class Block:
    """One model's columns in one file."""

    written: str  # the model's name as the headings have it
    stem: str  # without words such as `oof` and `proba`; empty if that leaves nothing
    columns: dict[int | None, Column]  # by position in the classes; None for an unnamed class
    is_vote: bool = False
    is_forced: bool = False
    predicted: Column | None = None  # set where the score is that of each row's predicted class


@dataclass(frozen=True)
class Setting:
    """What is known beyond one file."""

    names: ClassNames
    is_one_of_several: bool  # files of scores
    label_names: Collection[str] = ()  # as `name_key` spells them
    models: Collection[str] | None = None  # the combiner's, when predicting


def find_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    """In the order of the columns. Columns that are no scores are marked as ignored."""
    blocks = [*_forced_blocks(sheet, setting), *_matrix_blocks(sheet, setting)]
    taken = {column for block in blocks for column in block.columns.values()}
    free = [column for column in sheet.free if column not in taken]
    unnamed = [column for column in free if not _is_known_model(column.name, setting)]
    for group in find_groups(unnamed, setting.names, trusts_names=setting.models is not None):
        written = re.sub(r"[\W_]p$", "", group.stem).strip("_-. :/([='\"")
        stem = "" if written.lower() in ("x", "v") else _stem(written, setting)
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
    blocks += filter(None, singles)
    votes = {block.stem: block.columns[None] for block in blocks if block.is_vote}
    blocks = [
        _with_prediction(sheet, block, votes.get(block.stem), setting)
        for block in _without_echoes(sheet, blocks, setting)
    ]
    _refuse_hidden_classes(sheet, blocks, setting)
    places = {column: j for j, column in enumerate(sheet.table.columns)}
    return sorted(blocks, key=lambda block: min(map(places.__getitem__, block.columns.values())))


def _is_known_model(heading: str, setting: Setting) -> bool:
    """`rf_test` is the model `rf`, unless `test` is a class."""
    known = setting.models or ()
    if heading in known or model_name(heading) not in known:
        return heading in known
    ending, opening = setting.names.split(heading), setting.names.split_from_start(heading)
    return not any(
        found and model_name(found[0]).strip("_-. ") in known for found in (ending, opening)
    )


def _stem(written: str, setting: Setting) -> str:
    """Competition entries put their predictions under the label's name."""
    stem = model_name(_MLJAR_ENDING.sub("", written))
    if stem.isdigit():
        return f"model_{stem}" if stem == written else written
    return "" if is_named("label", stem) or name_key(stem) in setting.label_names else stem


def _forced_blocks(sheet: Sheet, setting: Setting) -> list[Block]:
    classes = setting.names.classes
    by_model: dict[tuple[str, str], dict[int | None, Column]] = defaultdict(dict)
    for column, (model, label) in sheet.forced.items():
        position = None if label is None else match_classes([label], classes)[0]
        if label is not None and position is None:
            problem = f"has no class {show(label)}. {suggest(label, map(str, classes))}"
            raise sheet.error("unknown_class", problem, "score_columns")
        columns = by_model[model or column.name, model or _stem(column.name, setting)]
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
    for name, columns in sheet.matrices.items():
        if not set(columns) <= set(sheet.free):
            continue
        is_alone = not setting.is_one_of_several and len(sheet.matrices) == 1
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
        blocks.append(Block(name, _stem(name, setting), dict(zip(order, columns, strict=True))))
    return blocks


def _is_pair(columns: Sequence[Column], setting: Setting) -> bool:
    if len(columns) != 2:
        return are_shares(columns)
    if setting.models is not None:
        return "model_1" not in setting.models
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
    stem = _stem(column.name, setting)
    is_expected = column.name in (setting.models or ()) or stem in (setting.models or ())
    if says_measure(column.name) and not is_expected:
        sheet.ignore(column, f"a measure of the predictions; {_USE_IT}")
        return None
    if _is_vote(column, setting):
        return Block(column.name, stem, {None: column}, is_vote=True)
    reason = None if is_alone or is_expected else _why_no_score(column)
    if reason is None and (len(setting.names.classes) == 2 or is_alone or is_expected):
        is_vote = column.numbers is None and not column.holds_broken_fractions
        return Block(column.name, stem, {None: column}, is_vote)
    sheet.ignore(column, reason or "one score, but more than two classes")
    if setting.models is None and reason not in ("text", "constant"):
        because = sheet.roles[column].reason
        sheet.warn(
            "column_ignored", f"Column {show(column.name)} of {sheet.shown} is ignored: {because}."
        )
    return None


def _why_no_score(column: Column) -> str | None:
    numbers = column.numbers
    if column.has_fractions or column.holds_broken_fractions:
        return None
    if numbers is None:
        return "text"
    if column.is_empty:
        return "empty"
    present = numbers[~np.isnan(numbers)]
    if present.min() == present.max():
        return "constant"
    if says_score(column.name) or np.isin(present, (0, 1)).all():
        return None
    return f"whole numbers; {_USE_IT}"


def _is_vote(column: Column, setting: Setting) -> bool:
    """Whether the cells are classes. A few misspelt words are reported later."""
    classes = setting.names.classes
    if column.has_fractions or column.is_empty or len(column.distinct[0]) > 2 * len(classes) + 2:
        return False
    votes = typed_labels(column)
    matched = np.array([k is not None for k in match_classes(votes.values, classes)])
    if column.numbers is None:
        return bool(matched[votes.codes[votes.codes >= 0]].mean() > 0.5)
    is_varied = len(votes.values) > 1 or setting.models is not None
    return bool(matched.all()) and is_varied


def _without_echoes(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> list[Block]:
    """Drop what only restates a model's scores, and strays in a file that is one model's."""
    scores = [block for block in blocks if not block.is_vote]
    stems = {name_key(block.stem) or block.stem for block in scores}
    grouped = {block.stem for block in scores if len(block.columns) > 1}
    is_one_model = "" in grouped or ("" in stems and setting.is_one_of_several)
    kept = []
    for block in blocks:
        column = block.columns.get(None)
        is_wanted = block.is_forced or block.written in (setting.models or ())
        is_echo = scores and (not block.stem or (name_key(block.stem) or block.stem) in stems)
        if column is None or is_wanted:
            kept.append(block)
        elif is_echo and (block.is_vote or _only_zero_or_one(column, block, scores)):
            sheet.ignore(column, "predicted labels")
        elif block.stem in grouped:
            sheet.ignore(column, "the model has a column for each class")
        elif is_one_model and block.stem and block.stem not in (setting.models or ()):
            sheet.ignore(column, f"the file is one model's; {_USE_IT}")
            message = f"Column {show(column.name)} of {sheet.shown} is ignored, as the file holds"
            sheet.warn("column_ignored", f"{message} one model's scores; {_USE_IT}.")
        else:
            kept.append(block)
    return kept


def _with_prediction(sheet: Sheet, block: Block, votes: Column | None, setting: Setting) -> Block:
    """`prediction,confidence` gives the probability of the predicted class, whichever it is."""
    column = block.columns.get(None)
    if block.is_vote or votes is None or column is None or column.numbers is None:
        return block
    scores, predicted = column.numbers, votes.distinct[1]
    if (
        len(setting.names.classes) != 2
        or not 0.5 <= np.fmin.reduce(scores) <= np.fmax.reduce(scores) <= 1
    ):
        return block
    # With a threshold above one half, the predicted class would follow from the score.
    overlaps = np.count_nonzero(np.diff(predicted[np.argsort(scores, kind="stable")])) > 1
    if not (overlaps or name_key(column.name).endswith(("confidence", "prediction_score"))):
        return block
    message = f"Column {show(column.name)} of {sheet.shown} is never below 0.5, so it is taken for"
    sheet.warn(
        "confidence_column", f"{message} the probability of the class in {show(votes.name)}."
    )
    return replace(block, predicted=votes)


def _only_zero_or_one(column: Column, block: Block, scores: Sequence[Block]) -> bool:
    """`LR_pred` as 0 and 1 beside `LR_proba`, where the classes are words."""
    if column.has_fractions or says_score(column.name):
        return False
    return any(
        other is not block and (not block.stem or other.stem == block.stem) for other in scores
    )


def _refuse_hidden_classes(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> None:
    """Columns that sum to 1 are one model's classes, though the labels spell those otherwise."""
    if setting.models is not None or sheet.table.n_rows < 3:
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
