"""What a fit's files are about: the labels, and the columns that predict them.

The labels are classes, numbers or sets. Which problem that makes is the core's decision.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Floats, Label
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.fields import Fields, as_list
from stackweights.core.headings import name_key
from stackweights.core.limits import Limits
from stackweights.core.target import Target
from stackweights.files.labels import NO_LABEL, Labels, numbered_labels, typed_labels
from stackweights.files.roles import RequestFields
from stackweights.files.scores import classes as class_labels
from stackweights.files.scores.blocks import find_blocks
from stackweights.files.scores.families import find_families
from stackweights.files.scores.gaps import Gaps
from stackweights.files.scores.label_columns import claim_label_columns
from stackweights.files.scores.long_forms import claim_observations, look_up_truth
from stackweights.files.scores.number_blocks import find_levels, find_number_blocks
from stackweights.files.scores.other_labels import (
    are_quantities,
    claim_label_set,
    claim_number_labels,
)
from stackweights.files.scores.setting import Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.table import Column
from stackweights.inputs.classification import read_positive
from stackweights.inputs.labels import match_classes, read_classes
from stackweights.metrics.choosing import name_in, problems_with
from stackweights.problems.choosing import stated_problem

NUMBER_PROBLEMS = ("regression", "quantile")
Blocks = Mapping[Sheet, Sequence[Block]]
LabelSets = Mapping[Sheet, Mapping[str, Column]]


@dataclass(frozen=True, eq=False)
class Found:
    setting: Setting
    blocks: Blocks
    fields: RequestFields  # what the files add to the request


def claim_labels(
    sheets: Sequence[Sheet], problem: str | None, may_guess: bool = True
) -> tuple[bool, LabelSets]:
    """Whether the labels are numbers; or else their columns, if there are several."""
    if any(sheet.form == "forecasts" for sheet in sheets):
        if problem not in (None, "quantile"):
            message = f"The files hold forecasts of quantiles, which do not suit {problem}."
            fix = "Check «problem» and «metric», or keep only the median with «levels» 0.5."
            raise InputError("invalid_value", f"{message} {fix}", "problem")
        for sheet in sheets:
            if sheet.is_for_labels:
                claim_observations(sheet)
        problem = "quantile"
    if problem in (None, "multilabel") and (sets := claim_label_set(sheets, bool(problem))):
        return False, sets
    if problem == "multilabel":
        message = "No file has a column of 0 and 1 for each label, such as 'label:news'."
        fix = "Name them with «label_column», or their file with «labels»."
        raise InputError("labels_not_found", f"{message} {fix}", "labels")
    if problem in (None, *NUMBER_PROBLEMS) and claim_number_labels(sheets, bool(problem)):
        return True, {}
    if problem == "ordinal" and claim_number_labels(sheets, is_declared=False):
        return False, {}
    claim_label_columns(sheets, are_needed=True, may_guess=may_guess)
    return problem in NUMBER_PROBLEMS, {}


def read_number_truth(sheets: Sequence[Sheet], gaps: Gaps) -> None:
    forecasts = [sheet for sheet in sheets if sheet.form == "forecasts"]
    for sheet in sheets:
        if sheet.is_for_labels and forecasts:
            for other in forecasts:
                other.truth = look_up_truth(other, sheet)
        elif sheet.first_with("label") and sheet.truth is None:
            sheet.truth = _numbers(sheet, sheet.label_column, gaps)


def read_set_truth(sets: LabelSets, classes: Sequence[Label], gaps: Gaps) -> None:
    for sheet, columns in sets.items():
        places = match_classes(list(columns), classes)
        if len(columns) == len(classes) and all(map(str.isdigit, columns)) and None in places:
            places = list(range(len(classes)))
        by_place = dict(zip(places, columns.values(), strict=True))
        if absent := [name for k, name in enumerate(classes) if k not in by_place]:
            problem = f"has no column for the label {show(absent[0])}, among {show_all(columns)}."
            raise sheet.error("unknown_class", f"{problem} Add it, or check «classes».", "classes")
        sheet.truth = np.column_stack(
            [_numbers(sheet, by_place[k], gaps) for k in range(len(classes))]
        )


def _numbers(sheet: Sheet, column: Column, gaps: Gaps) -> Floats:
    numbers = sheet.table.numbers_of(column, "labels") if column.flags is None else column.flags
    if not gaps.are_allowed and np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise sheet.table.cell_error("missing_label", column, row, NO_LABEL, "labels")
    return numbers


def read_class_labels(
    sheets: Sequence[Sheet], target: Target, gaps: Gaps, limits: Limits
) -> dict[Sheet, Labels]:
    """`target` has the classes that are declared, if any."""
    columns = {sheet: sheet.label_column for sheet in sheets if sheet.first_with("label")}
    if target.problem != "ordinal" or not any(c.has_fractions for c in columns.values()):
        return class_labels.read_truth(sheets, target.classes, limits, gaps.are_allowed)
    limits.check("classes", max(len(c.distinct[0]) for c in columns.values()), "label_column")
    return {sheet: numbered_labels(_numbers(sheet, c, gaps)) for sheet, c in columns.items()}


def set_class_truth(truth: Mapping[Sheet, Labels], classes: Sequence[Label]) -> None:
    for sheet, labels in truth.items():
        places = class_labels.class_positions(sheet, sheet.label_column, labels, classes)
        sheet.truth = np.where(places < 0, np.nan, places)


class Finder:
    def __init__(
        self, sheets: Sequence[Sheet], fields: RequestFields, gaps: Gaps, limits: Limits
    ) -> None:
        self.sheets = sheets
        self.fields = fields
        self.gaps = gaps
        self.limits = limits
        self.problem = stated_problem(Fields(fields, ""))
        given = (fields.get("classes"), *(sheet.classes for sheet in sheets))
        self.declared = next((read_classes(one) for one in given if one is not None), ())

    def find(self) -> Found:
        sheets, problem = self.sheets, self.problem
        owners = problems_with(name_in(self.fields.get("metric")))
        if problem is None and owners and "classification" not in owners:
            problem = "regression" if "regression" in owners else None
        needs_none = name_in(self.fields.get("method")) == "dawid_skene"
        needs_none |= all(sheet.form == "votes" for sheet in sheets)
        are_numbers, sets = claim_labels(sheets, problem, may_guess=not needs_none)
        self.gaps.blank_labels(sheets, self.declared)
        self.gaps.blank_scores(sheets, self.declared)
        find_families(sheets, self.gaps.are_allowed)
        if sets:
            return self._for_label_set(sets)
        is_open = (
            problem is None and not self.declared and any(s.first_with("label") for s in sheets)
        )
        if are_numbers or (is_open and are_quantities(sheets, self.limits.classes)):
            return self._for_numbers()
        return self._for_classes()

    @property
    def _scoring(self) -> list[Sheet]:
        return [s for s in self.sheets if not s.is_for_labels and (s.free or s.forced)]

    def _setting(self, target: Target) -> Setting:
        labels = (c for sheet in self.sheets for c in sheet.all_with("label")[-1:])
        names = {name_key(c.name) for c in labels} if target.problem != "multilabel" else set()
        n_files = len({sheet.family or sheet for sheet in self._scoring})
        return Setting(target, n_files > 1, self.gaps.are_allowed, names)

    def _for_numbers(self) -> Found:
        read_number_truth(self.sheets, self.gaps)
        levels: tuple[float, ...] = ()
        if "levels" in self.fields:
            levels = _read_levels(self.fields["levels"])
        elif self.problem != "regression":
            levels = find_levels(self._scoring, is_declared=self.problem == "quantile")
        setting = self._setting(Target("quantile" if levels else "regression", levels=levels))
        has_scores = [sheet for sheet in self.sheets if not sheet.is_for_labels]
        blocks = {sheet: find_number_blocks(sheet, setting) for sheet in has_scores}
        return Found(setting, blocks, {"levels": list(levels)} if levels else {})

    def _for_label_set(self, sets: LabelSets) -> Found:
        names = list(next(iter(sets.values())))
        classes = self.declared or tuple(
            map(int, names) if all(map(str.isdecimal, names)) else names
        )
        self.limits.check("classes", len(classes), "label_column")
        read_set_truth(sets, classes, self.gaps)
        setting = self._setting(Target("multilabel", classes))
        blocks = {sheet: find_blocks(sheet, setting) for sheet in self._scoring}
        return Found(setting, blocks, {"classes": list(classes), "problem": "multilabel"})

    def _for_classes(self) -> Found:
        scoring, declared = self._scoring, self.declared
        problem = self.problem or "classification"
        truth = read_class_labels(self.sheets, Target(problem, declared), self.gaps, self.limits)
        classes = class_labels.find_classes(scoring, truth, declared) if truth else self._voted()
        setting = self._setting(Target(problem, classes, len(classes) - 1))
        set_class_truth(truth, classes)
        blocks = {sheet: find_blocks(sheet, setting) for sheet in scoring}
        found = [block for own in blocks.values() for block in own]
        if truth and not declared and self.problem != "ordinal":
            class_labels.refuse_unscored_labels(truth, classes, found)
        fields = self._class_fields(found, classes, truth)
        positive = read_positive(Fields(self.fields | fields, ""), classes)
        return Found(
            replace(setting, target=replace(setting.target, positive=positive)), blocks, fields
        )

    def _voted(self) -> tuple[Label, ...]:
        """The classes where there are no labels."""
        votes = [
            column for sheet in self.sheets if sheet.form == "votes" for column in sheet.forced
        ]
        if not self.declared and not votes:
            message = "No file has true labels, so name the classes with «classes»."
            raise InputError("classes_needed", message, "classes")
        return self.declared or read_classes(sorted(typed_labels(votes[0]).values))

    def _class_fields(
        self, blocks: Sequence[Block], classes: Sequence[Label], truth: Mapping[Sheet, Labels]
    ) -> RequestFields:
        """`classes` only where the labels do not imply them, so that a guess is still reported."""
        found: RequestFields = {}
        is_implied = any(sorted(labels.values) == list(classes) for labels in truth.values())
        if "classes" in self.fields or not is_implied:
            found["classes"] = list(classes)
        lone = {k for b in blocks if len(b.columns) == 1 and not b.is_vote for k in b.columns}
        if len(classes) == 2 and len(lone) == 1 and "positive_class" not in self.fields:
            (k,) = lone
            if k is not None and isinstance(classes[k], str):
                found["positive_class"] = classes[k]
        return found


def _read_levels(given: object) -> tuple[float, ...]:
    try:
        return tuple(map(float, as_list(given)))
    except (TypeError, ValueError):
        message = f"«levels» is {show(given)}. Give numbers between 0 and 1."
        raise InputError("invalid_value", message, "levels") from None
