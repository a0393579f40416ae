"""Which classes there are, and each row's."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from stackweights.core.dataset import Indices, Label
from stackweights.core.errors import show, show_all
from stackweights.core.limits import Limits
from stackweights.files.labels import Labels, read_labels
from stackweights.files.scores.class_groups import ClassNames, unknown_class_columns
from stackweights.files.scores.setting import Block
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column
from stackweights.inputs.labels import match_classes

_MLJAR_TWO_CLASSES = re.compile(r"prediction_0_for_(.+)_1_for_(.+)", re.IGNORECASE)
_MLJAR_CLASS = re.compile(r"prediction_(.+)", re.IGNORECASE)
_RARE_SHARE = 0.05


def read_truth(
    sheets: Sequence[Sheet], declared: Sequence[Label], limits: Limits, allows_gaps: bool = False
) -> dict[Sheet, Labels]:
    """The labels of each file that has them. Labels that number the classes are spelled out."""
    truth = {}
    for sheet in sheets:
        if sheet.first_with("label") is not None:
            labels = read_labels(sheet.table, sheet.label_column, limits, allows_gaps)
            truth[sheet] = _decoded(labels, _mljar_classes(sheet), is_encoded=True)
            truth[sheet] = _decoded(truth[sheet], declared, is_encoded=False)
    return truth


def _mljar_classes(sheet: Sheet) -> list[Label]:
    """mljar numbers the classes in `target`, and names them in the headings."""
    names = [column.name for column in sheet.free]
    if len(names) == 1 and (pair := _MLJAR_TWO_CLASSES.fullmatch(names[0])):
        texts = list(pair.groups())
    else:
        texts = [match[1] for name in names if (match := _MLJAR_CLASS.fullmatch(name))]
        scores = [c.numbers[:1] for c in sheet.free if c.numbers is not None]
        if not 2 < len(texts) == len(scores) == len(names) or not np.isclose(
            np.sum(scores), 1, atol=0.02
        ):
            return []
    are_numbers = all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", text, re.ASCII) for text in texts)
    return [int(text) for text in texts] if are_numbers else list(texts)


def _decoded(labels: Labels, classes: Sequence[Label], is_encoded: bool) -> Labels:
    """Unless known to be `is_encoded`, labels that match any class stand for themselves."""
    are_positions = all(
        type(v) in (int, float) and 0 <= int(v) < len(classes) for v in labels.values
    )
    matched = [position is not None for position in match_classes(labels.values, classes)]
    if not are_positions or (all if is_encoded else any)(matched):
        return labels
    return Labels([classes[int(value)] for value in labels.values], labels.codes)


def refuse_unscored_labels(
    truth: Mapping[Sheet, Labels], classes: Sequence[Label], blocks: Sequence[Block]
) -> None:
    """A label that no model has a column for is most likely misspelt."""
    sheet = min(truth, key=lambda sheet: not sheet.is_for_labels)
    labels = truth[sheet]
    counts = np.bincount(labels.codes[labels.codes >= 0])
    scored = {classes[k] for block in blocks for k in block.columns if k is not None}
    if len(classes) == 2 or any(block.is_vote for block in blocks):
        return
    if scored:
        suspects = [i for i, value in enumerate(labels.values) if value not in scored]
    else:
        # With one score for each row there can be two classes, so a rare third is the suspect.
        suspects = [i for i in np.argsort(counts)[:-2] if counts[i] < _RARE_SHARE * counts.sum()]
    if suspects and (len(scored) > 1 or not scored):
        row = int(np.argmax(labels.codes == suspects[0]))
        fix = (
            "No model scores that class. Correct the label, or name all classes with «classes». "
            "If these are no classes, set «label_column» or «problem»."
        )
        raise sheet.table.cell_error("unknown_label", sheet.label_column, row, fix, "labels")


def class_positions(
    sheet: Sheet, column: Column, labels: Labels, classes: Sequence[Label]
) -> Indices:
    """[n] each label's position in `classes`, with -1 for an empty cell."""
    positions = match_classes(labels.values, classes)
    if None in positions:
        row = int(np.argmax(labels.codes == positions.index(None)))
        fix = f"That is not one of the classes ({show_all(classes)}). Correct it, or set «classes»."
        if sheet.roles[column].role == "vote":
            fix += " If it means no vote, set «abstain» to it."
        raise sheet.table.cell_error("unknown_label", column, row, fix, "classes")
    return np.array([*positions, -1], dtype=np.intp)[labels.codes]


def find_classes(
    sheets: Sequence[Sheet], truth: Mapping[Sheet, Labels], declared: Sequence[Label]
) -> tuple[Label, ...]:
    """The labels that occur, and the classes that have a column of scores but no row."""
    first = min(truth, key=lambda sheet: not sheet.is_for_labels)
    seen = sorted(truth[first].values)
    if not first.is_for_labels:
        # A fold's file, or a model with gaps, need not have rows of every class.
        others = {value for labels in truth.values() for value in labels.values}
        seen = sorted({*seen, *(value for value in others if type(value) is type(seen[0]))})
    if declared:
        spelled = dict(zip(match_classes(seen, declared), seen, strict=True))
        classes = tuple(
            spelled.get(k) if k in spelled else _like(seen[0], name)
            for k, name in enumerate(declared)
        )
        if None in classes:
            classes = tuple(map(str, declared))
        refuse_unknown_classes(sheets, ClassNames(_known(classes)), "«classes»")
        return _known(classes)
    if len(seen) < 2:
        problem = f"has only one class, {show(seen[0])}. Give rows of at least two classes."
        raise first.error("one_class", problem, "labels")
    names = ClassNames(seen)
    extra = {_like(seen[0], name) for s in sheets for name in unknown_class_columns(s.free, names)}
    return tuple(sorted({*seen, *_known(tuple(extra))}))


def _known(classes: Sequence[Label | None]) -> tuple[Label, ...]:
    return tuple(name for name in classes if name is not None)


def _like(example: Label, name: Label) -> Label | None:
    """`name` in the type of the labels, if it has a spelling in that type."""
    if isinstance(example, str):
        return str(name)
    try:
        if isinstance(example, float) and float(name) % 1:
            return float(name)
        return type(example)(int(name)) if abs(int(name)) < 2**53 else None
    except ValueError:
        return None


def refuse_unknown_classes(sheets: Sequence[Sheet], names: ClassNames, source: str) -> None:
    for sheet in sheets:
        for name, column in unknown_class_columns(sheet.free, names).items():
            if column.numbers is not None and np.nansum(column.numbers) > 0:
                problem = f"has scores for class {show(name)}, which is not among {source}"
                raise sheet.error(
                    "unknown_class",
                    f"{problem}: {show_all(names.classes)}. Fit with all classes in «classes».",
                    "classes",
                )
