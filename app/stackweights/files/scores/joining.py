"""Lining up the rows of several files, or of the models in one long file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.headings import is_named, name_key, rank_as
from stackweights.core.limits import Limits
from stackweights.files.names import says_prediction
from stackweights.files.scores.ids import ascends, sort_keys
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import counts_rows
from stackweights.files.tables.table import Column


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of a file that belong together: all of them, or one model's in a long file."""

    sheet: Sheet
    rows: Indices | slice
    name: str = ""  # the model, in a long file
    slots: Indices | None = None  # where each row goes in the result; None to stay in place
    n_slots: int = 0

    @property
    def size(self) -> int:
        return self.sheet.table.n_rows if isinstance(self.rows, slice) else len(self.rows)

    @property
    def has_repeats(self) -> bool:
        return self.size > self.n_slots

    @property
    def shown(self) -> str:
        return f"model {show(self.name)} in {self.sheet.shown}" if self.name else self.sheet.shown

    def place(self, values: NDArray[Any]) -> NDArray[Any]:
        """A column of the file in the result's order. Of repeated rows, any one is kept."""
        return values[self.rows] if self.slots is None else values.take(self.file_rows)

    def average(self, values: Floats) -> Floats:
        if self.slots is None or not self.has_repeats:
            return self.place(values)
        return np.bincount(self.slots, values[self.rows]) / np.bincount(self.slots)

    @cached_property
    def file_rows(self) -> Indices:
        """[n_slots] a row of the file for each row of the result."""
        rows = np.arange(self.sheet.table.n_rows)[self.rows]
        if self.slots is None:
            return rows
        placed = np.empty(self.n_slots, dtype=np.intp)
        placed[self.slots] = rows
        return placed


def split_by_model(sheet: Sheet, limits: Limits) -> list[Part]:
    keys: list[Column] = []
    codes = np.zeros(0, dtype=np.intp)
    for column in sorted(sheet.all_with("model"), key=lambda c: name_key(c.name) == "config"):
        refined = _combine([*keys, column])
        # A column that splits nothing further adds nothing to the models' names.
        if refined.max() > codes.max(initial=0):
            keys, codes = [*keys, column], refined
    if not keys:
        return [Part(sheet, slice(None))]
    limits.check("models", int(codes.max()) + 1, "model_column")
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    groups.sort(key=lambda rows: rows[0])
    return [Part(sheet, rows, "_".join(_key_text(c, rows[0]) for c in keys)) for rows in groups]


def _key_text(column: Column, row: int) -> str:
    text = column.cells[row].as_py() or "NA"
    is_name = is_named("model", column.name) or column.numbers is None
    return text if is_name else f"{column.name}_{text}"


def _combine(columns: Sequence[Column]) -> Indices:
    """[n] a code, from 0, for each combination of the columns' values."""
    codes = np.zeros(len(columns[0].cells), dtype=np.intp)
    for column in columns:
        words, positions = column.distinct
        codes = np.unique(codes * (len(words) + 1) + positions + 1, return_inverse=True)[1]
    return codes


def join(parts: Sequence[Part], by_position: bool, keeps_order: bool) -> list[Part]:
    """Give every part its slots. Rows are ordered by id, or as in the first file."""
    ids = {} if by_position else _joining_ids(parts)
    keys = dict(zip(ids, sort_keys(list(ids.values())), strict=True))
    joined: dict[Part, Part] = {}
    reference: tuple[Part, NDArray[Any]] | None = None
    for part in parts:
        if part.sheet in keys:
            own = keys[part.sheet][part.rows]
            if _check_repeats(part, own, is_alone=len(parts) == 1):
                reference = reference or (part, own if ascends(own) else np.unique(own))
                joined[part] = _locate(part, own, *reference, keys[reference[0].sheet])
    for part in parts:
        if part not in joined:
            _check_position(part, list(joined.values()) or parts[:1], is_joined=bool(joined))
            if not by_position:
                _check_same_order(part, parts[0])
    result = [joined.get(part) or replace(part, n_slots=part.size) for part in parts]
    return _in_first_order(result) if keeps_order else result


def _joining_ids(parts: Sequence[Part]) -> dict[Sheet, Column]:
    """An index that only counts 0, 1, 2, … identifies nothing, unless other files share it."""
    ids = {p.sheet: p.sheet.id_column for p in parts if p.sheet.first_with("id") is not None}
    vague = {s: c for s, c in ids.items() if rank_as("id", c.name) is None and counts_rows(c)}
    names = {name_key(column.name) for sheet, column in ids.items() if sheet not in vague}
    return {s: c for s, c in ids.items() if s not in vague or name_key(c.name) in names}


def _check_repeats(part: Part, keys: Floats, is_alone: bool) -> bool:
    """Whether the ids can be joined on. Those of a lone file need not be."""
    sheet = part.sheet
    column = sheet.id_column
    rows = np.arange(sheet.table.n_rows)[part.rows]
    if np.isnan(keys).any():
        if is_alone:
            return False
        fix = "Give every row an id, or pair the rows in order with «by_position»."
        raise sheet.table.cell_error(
            "missing_id", column, rows[np.isnan(keys)][0], fix, "id_column"
        )
    if ascends(keys) or ascends(np.sort(keys)):
        return True
    rounds = sheet.all_with("repeat", "fold")
    codes = _combine([column, *rounds])[part.rows]
    counts = np.bincount(codes)[codes]
    # mlr3 lists the rounds of a repeated cross-validation one after another, with no mark.
    if counts.max() == 1 or (column.name.lower() == "row_ids" and counts.min() == counts.max()):
        return True
    example = show(column.cells[rows[counts.argmax()]].as_py())
    found = f"{int((counts > 1).sum()):,} rows of {part.shown} share an id, such as {example}."
    if not is_alone:
        fix = "Name a unique column with «id_column», or the models' with «model_column»."
        raise InputError("repeated_id", f"{found} {fix}", "id_column")
    fix = "If they are different models' rows, set «model_column»; if a group, «group_column»."
    sheet.warn("repeated_id", f"{found} Each counts as a row of its own. {fix}")
    return False


def _locate(part: Part, keys: Floats, first: Part, known: Floats, first_keys: Floats) -> Part:
    if np.array_equal(keys, known):
        return replace(part, n_slots=len(known))
    distinct, slots = np.unique(keys, return_inverse=True)
    if np.array_equal(distinct, known):
        return replace(part, slots=slots, n_slots=len(known))
    findings = []
    for owner, own, other, others in (
        (first, first_keys[first.rows], part, keys),
        (part, keys, first, known),
    ):
        is_lone = ~np.isin(own, others)
        if is_lone.any():
            rows = np.arange(owner.sheet.table.n_rows)[owner.rows][is_lone][:2]
            examples = show_all(owner.sheet.id_column.cells.take(rows).to_pylist())
            count = len(np.unique(own[is_lone]))
            findings.append(f"{count:,} in {owner.shown} ({examples}) not in {other.shown}")
    message = f"The ids do not match: {', and '.join(findings)}."
    raise InputError(
        "id_mismatch", f"{message} Give the same rows, or set «id_column».", "id_column"
    )


def _check_position(part: Part, others: Sequence[Part], is_joined: bool) -> None:
    """A file without ids lines up with the others only where their order is beyond doubt."""
    first, sheet = others[0], part.sheet
    n_rows = first.n_slots if is_joined else first.size
    if part.size != n_rows:
        message = f"There are {part.size:,} rows in {part.shown} and {n_rows:,} in {first.shown}."
        raise InputError("length_mismatch", f"{message} Give the same rows in each.", "files")
    if shuffled := [other for other in others if other.slots is not None]:
        raise sheet.error(
            "missing_id",
            f"has no id column, and the rows of {shuffled[0].shown} are not in the order of its "
            "ids. Add the ids, or set «by_position» if all files have their rows in one order.",
            "by_position",
        )
    if is_joined:
        message = f"{sheet.shown} has no id column, so its rows are paired in order with those of"
        sheet.warn("joined_by_position", f"{message} {first.shown}.")
    if sheet.table.inner_empty_rows and sheet.first_with("id") is None:
        message = f"{sheet.table.inner_empty_rows:,} empty rows in {sheet.shown} are skipped."
        sheet.warn("rows_skipped", f"{message} It has no ids, so check that no row is missing.")


def _check_same_order(part: Part, first: Part) -> None:
    """A column that two files share, with its values in another order, betrays a shuffle."""
    for column in part.sheet.all_with("ignored", "fold", "group", "time"):
        twin = first.sheet.table.find(column.name)
        if twin is None or column.has_fractions or says_prediction(column.name):
            continue
        ours, theirs = (
            c.cells.take(np.arange(len(c.cells))[p.rows])
            for c, p in ((column, part), (twin, first))
        )
        if not ours.equals(theirs) and ours.sort().equals(theirs.sort()):
            raise InputError(
                "missing_id",
                f"Column {show(column.name)} has another order in {part.shown} than in "
                f"{first.shown}. Name the ids with «id_column» (once for each part of an id), or "
                "set «by_position».",
                "id_column",
            )


def _in_first_order(parts: Sequence[Part]) -> list[Part]:
    if parts[0].slots is None:
        return list(parts)
    first_rows = np.unique(parts[0].slots, return_index=True)[1]
    places = np.argsort(np.argsort(first_rows))
    return [replace(p, slots=places if p.slots is None else places[p.slots]) for p in parts]
