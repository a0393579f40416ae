"""The numbers of each model, in the order of the join."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats, Indices
from stackweights.core.errors import show
from stackweights.core.parallel import map_folds, thread_budget
from stackweights.files.labels import typed_labels
from stackweights.files.scores.classes import class_positions
from stackweights.files.scores.naming import Model
from stackweights.files.scores.parts import Part
from stackweights.files.scores.setting import Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column
from stackweights.inputs.class_columns import read_class_columns

# Fewer rows may all be easy ones.
_FEWEST_TELLING_ROWS = 30


class Scorer:
    """`kinds` are the types of the models' scores, where those are known."""

    def __init__(self, setting: Setting, kinds: Mapping[str, str | None]) -> None:
        self.setting = setting
        self.target = setting.target
        self.kinds = kinds
        # In a long file, a thousand voters share one column.
        self._votes = cache(self._read_votes)

    def all_scores(self, models: Mapping[str, Model], cells: int) -> dict[str, Floats]:
        """On several threads, as Arrow reads: putting shuffled rows in order takes as long."""
        with thread_budget():
            found = map_folds(lambda name: self._scores(name, models[name]), models, cells=cells)
            return dict(zip(models, found, strict=True))

    def _scores(self, name: str, model: Model) -> Floats:
        """[n] of the positive class or of a number, or [n, width]. NaN is a gap."""
        pieces = [(part, self._piece(name, part, block)) for part, block in model.pieces]
        if len({values.shape[1:] for _, values in pieces}) > 1:
            problem = f"has other columns for model {show(name)} than the model's other files."
            raise model.part.sheet.error(
                "invalid_shape", f"{problem} Save them all alike.", "scores"
            )
        mean = partial(_mean, n_slots=model.part.n_slots, skips=self.setting.allows_gaps)
        if model.part.level is None:
            return mean(pieces)
        by_level = ([p for p in pieces if p[0].level == round(q, 9)] for q in self.target.levels)
        return np.column_stack(list(map(mean, by_level)))

    def _piece(self, name: str, part: Part, block: Block) -> Floats:
        """For the part's own rows."""
        sheet, classes, kind = part.sheet, self.target.classes, self.kinds.get(name)
        lone = block.columns.get(None)
        is_vote = (
            block.is_vote and lone is not None and (kind in (None, "vote") or lone.numbers is None)
        )
        self._claim(None if part.name else name, sheet, block, is_vote)
        if is_vote and lone is not None:
            votes = self._votes(sheet, lone)[part.rows, None]
            return np.where(votes < 0, np.nan, votes == np.arange(len(classes)))
        scores = {
            k: sheet.table.numbers_of(c, "scores")[part.rows] for k, c in block.columns.items()
        }
        if block.predicted is not None:
            sheet.claim(block.predicted, "vote", None if part.name else name)
            is_positive = self._votes(sheet, block.predicted)[part.rows] == self.target.positive
            return np.where(is_positive, scores[None], 1 - scores[None])
        if lone is not None and (not classes or self.setting.takes_lone_numbers):
            return scores[None]
        if lone is not None:
            problem = (
                f"has one score in each row, in {show(lone.name)}, for {len(classes)} classes."
            )
            fix = "Give a column for each class, or set «problem» or «label_column»."
            raise sheet.error("invalid_shape", f"{problem} {fix}", "scores")
        if len(scores) == self.target.width or not self.setting.has_one_class_per_row:
            return self._side_by_side(name, sheet, scores)
        if len(classes) == 2:
            ((k, values),) = scores.items()
            return values if k == self.target.positive else _other_class(values, kind)
        by_class = {classes[k]: values for k, values in scores.items() if k is not None}
        expected = Expected(classes, self.target.positive)
        subject = f"Model {show(name)} in {sheet.shown}"
        return read_class_columns(subject, by_class, expected, sheet.warnings)

    def _side_by_side(self, name: str, sheet: Sheet, scores: Mapping[int | None, Floats]) -> Floats:
        places = self.target.classes or self.target.levels
        absent = [place for k, place in enumerate(places) if k not in scores]
        if absent and not self.setting.allows_gaps:
            problem = f"has no column of model {show(name)} for {show(absent[0])}."
            fix = "Add it, or set «missing» to skip."
            raise sheet.error("missing_class_column", f"{problem} {fix}", "scores")
        gap = np.broadcast_to(np.nan, len(next(iter(scores.values()))))
        return np.column_stack([scores.get(k, gap) for k in range(len(places))])

    def _claim(self, model: str | None, sheet: Sheet, block: Block, is_vote: bool) -> None:
        target = self.target
        is_positive = target.problem == "classification" and not (is_vote or block.predicted)
        for k, column in block.columns.items():
            place = target.positive if k is None and is_positive else k
            label = None if place is None else (target.classes or target.levels)[place]
            sheet.claim(column, "vote" if is_vote else "score", model, label)

    def _read_votes(self, sheet: Sheet, column: Column) -> Indices:
        return class_positions(sheet, column, typed_labels(column), self.target.classes)


def _mean(pieces: Sequence[tuple[Part, Floats]], n_slots: int, skips: bool) -> Floats:
    """Each slot's mean over the rows that it gets; with `skips`, over those that are no gaps."""
    if len(pieces) == 1 and pieces[0][0].is_whole:
        return pieces[0][0].in_order(pieces[0][1])
    shape = (n_slots, *(pieces[0][1].shape[1:] if pieces else ()))
    totals, counts = np.zeros(shape), np.zeros(shape)
    with np.errstate(invalid="ignore", over="ignore"):
        for part, values in pieces:
            slots = np.arange(n_slots) if part.slots is None else part.slots
            counted = ~np.isnan(values) | (not skips)
            np.add.at(totals, slots, np.where(counted, values, 0))
            np.add.at(counts, slots, counted)
        return totals / counts


def _other_class(scores: Floats, kind: str | None) -> Floats:
    if kind is None:
        low, high = np.fmin.reduce(scores), np.fmax.reduce(scores)
        kind = "margin" if low < 0 or high > 100 else "percent" if high > 1.002 else "probability"
    return -scores if kind == "margin" else (100.0 if kind == "percent" else 1.0) - scores


def rows_without_scores(scores: Mapping[str, Floats], first: Part) -> NDArray[np.bool_] | None:
    """[n] the leading rows that no model scored, as time-series splits leave; None if none."""
    empty = np.ones(first.n_slots, dtype=bool)
    for values in scores.values():
        empty &= np.isnan(values).reshape(len(values), -1).all(axis=1)
        if not empty.any():
            return None
    orders = [empty, empty[first.targets]] if first.is_whole else [empty]
    leads = any(flags[: flags.sum()].all() for flags in orders)
    return empty if leads and not empty.all() else None


def warn_of_hard_labels(name: str, model: Model, scores: Floats) -> None:
    """For a model that gave probabilities in the fit."""
    glances = (scores[:_FEWEST_TELLING_ROWS], scores)
    if len(scores) >= _FEWEST_TELLING_ROWS and all(np.isin(g, (0, 1)).all() for g in glances):
        model.part.sheet.warn(
            "hard_labels",
            f"Model {show(name)} gave probabilities in the fit, but only 0 and 1 in "
            f"{model.part.shown}. If those are predicted labels, give its probabilities.",
        )


def check_finite(
    model: Model, scores: Floats, allows_gaps: bool, skipped: NDArray[np.bool_] | None = None
) -> None:
    faults = np.isinf(scores) if allows_gaps else ~np.isfinite(scores)
    if faults.any():
        is_bad = np.asarray(faults.reshape(len(scores), -1).any(axis=1))
        is_bad &= True if skipped is None else ~skipped
        if is_bad.any():
            _refuse_cell(model, is_bad, allows_gaps)


def _refuse_cell(model: Model, is_bad: NDArray[np.bool_], allows_gaps: bool) -> NoReturn:
    fix = "Scores must be finite numbers. Drop the row or the model"
    fix += "." if allows_gaps else ", or set «missing» to skip for a model that gave no score."
    for part, block in model.pieces:
        rows = part.row_numbers[is_bad[part.targets]]
        faults = []
        for column in block.columns.values():
            numbers = column.numbers
            if numbers is None:
                flags = typed_labels(column).codes[rows] < 0
            else:
                flags = np.isinf(numbers[rows]) if allows_gaps else ~np.isfinite(numbers[rows])
            faults += [(int(row), column) for row in rows[flags][:1]]
        if faults:
            row, column = min(faults, key=lambda fault: fault[0])
            raise part.sheet.table.cell_error("non_finite_score", column, row, fix, "scores")
    problem = f"lacks scores of {model.shown} for {is_bad.sum():,} rows."
    raise model.part.sheet.error("non_finite_score", f"{problem} {fix}", "scores")
