"""Columns that restate a model's scores, such as its predicted label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stackweights.core.errors import show
from stackweights.core.headings import name_key
from stackweights.files.names import says_score
from stackweights.files.scores.setting import USE_IT, Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column


def without_echoes(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> list[Block]:
    votes = {block.stem: block.columns[None] for block in blocks if block.is_vote}
    kept = _first_hand(sheet, blocks, setting)
    return [_with_prediction(sheet, block, votes.get(block.stem), setting) for block in kept]


def _first_hand(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> list[Block]:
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
            sheet.ignore_aloud(column, f"the file is one model's; {USE_IT}")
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
