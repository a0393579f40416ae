"""Lining up the rows of several files, or of the models in one long file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, show, show_all
from stackweights.core.headings import name_key
from stackweights.core.limits import Limits
from stackweights.files.names import says_prediction
from stackweights.files.scores.ids import ascends, combined_codes, sort_keys
from stackweights.files.scores.parts import Part, split_by_model
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import is_mere_count
from stackweights.files.sources import show_file
from stackweights.files.tables.table import Column


def parts_to_join(sheets: Sequence[Sheet], limits: Limits) -> list[Part]:
    """Forecasts have looked up their observations already."""
    if any(sheet.form == "forecasts" for sheet in sheets):
        sheets = [sheet for sheet in sheets if not sheet.is_for_labels]
    return [part for sheet in sheets for part in split_by_model(sheet, limits)]


def join(
    parts: Sequence[Part], by_position: bool, keeps_order: bool, allows_gaps: bool = False
) -> list[Part]:
    """Give every part its slots. Rows are ordered by id, or as they first appear."""
    ids = {} if by_position else _joining_ids(parts)
    keys = dict(zip(ids, sort_keys(list(ids.values())), strict=True))
    own = {part: keys[part.sheet][part.rows] for part in parts if part.sheet in keys}
    own = {p: k for p, k in own.items() if _check_repeats(p, k, is_alone=len(parts) == 1)}
    known = _all_keys(list(own.values()))
    joined = {part: _locate(part, part_keys, known) for part, part_keys in own.items()}
    if not allows_gaps:
        _refuse_absent_rows(list(joined.values()))
    for part in parts:
        if part not in joined:
            _check_position(part, list(joined.values()) or parts[:1], is_joined=bool(joined))
            if not by_position:
                _check_same_order(part, parts[0])
    result = [joined.get(p) or replace(p, n_slots=p.size, n_filled=p.size) for p in parts]
    return _in_first_order(result) if keeps_order else result


def _joining_ids(parts: Sequence[Part]) -> dict[Sheet, Column]:
    """An index that only counts 0, 1, 2, … identifies nothing, unless other files share it."""
    ids = {p.sheet: p.sheet.id_column for p in parts if p.sheet.made_id or p.sheet.id_columns}
    vague = {s: c for s, c in ids.items() if s.form == "plain" and is_mere_count(c)}
    names = {name_key(column.name) for sheet, column in ids.items() if sheet not in vague}
    return {s: c for s, c in ids.items() if s not in vague or name_key(c.name) in names}


def _check_repeats(part: Part, keys: Floats, is_alone: bool) -> bool:
    """Whether the ids can be joined on. Those of a lone file need not be."""
    sheet = part.sheet
    column = sheet.id_column
    rows = part.row_numbers
    if np.isnan(keys).any():
        if is_alone:
            return False
        fix = "Give every row an id, or pair the rows in order with «by_position»."
        raise sheet.table.cell_error(
            "missing_id", column, rows[np.isnan(keys)][0], fix, "id_column"
        )
    if sheet.form == "votes" or ascends(keys) or ascends(np.sort(keys)):
        return True
    rounds = sheet.all_with("repeat", "fold")
    codes = combined_codes([column, *rounds])[part.rows]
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


def _all_keys(keys: Sequence[Floats]) -> Floats:
    """The distinct keys in order. Most often, all parts have the same."""
    if not keys:
        return np.empty(0)
    others = [own for own in keys[1:] if not np.array_equal(own, keys[0])]
    if not others and ascends(keys[0]):
        return keys[0]
    return np.unique(np.concatenate([keys[0], *others]))


def _locate(part: Part, keys: Floats, known: Floats) -> Part:
    if np.array_equal(keys, known):
        return replace(part, n_slots=len(known), n_filled=len(known))
    distinct, slots = np.unique(keys, return_inverse=True)
    if len(distinct) < len(known):
        slots = np.searchsorted(known, distinct)[slots]
    return replace(part, slots=slots, n_slots=len(known), n_filled=len(distinct))


def _refuse_absent_rows(parts: Sequence[Part]) -> None:
    """The files of one model's folds count together."""
    if all(part.n_filled == part.n_slots for part in parts):
        return
    teams = defaultdict(list)
    for part in parts:
        teams[part.sheet.family or part.sheet, part.name, part.level].append(part)
    first, *others = teams.values()
    filled = _filled(first)
    other = next((team for team in others if (_filled(team) != filled).any()), None)
    if other is None:
        return
    findings = []
    for owners, lackers in ((first, other), (other, first)):
        is_lone = _filled(owners) & ~_filled(lackers)
        if owner := next((part for part in owners if is_lone[part.targets].any()), None):
            rows = owner.row_numbers[is_lone[owner.targets]][:2]
            examples = show_all(owner.sheet.id_column.cells.take(rows).to_pylist())
            lacker = show_file(lackers[0].sheet.name) if len(lackers) > 1 else lackers[0].shown
            findings.append(f"{is_lone.sum():,} in {owner.shown} ({examples}) not in {lacker}")
    raise InputError(
        "id_mismatch",
        f"The ids do not match: {', and '.join(findings)}. Give the same rows, set «id_column», "
        "or set «missing» to skip if some models did not score every row.",
        "id_column",
    )


def _filled(team: Sequence[Part]) -> NDArray[np.bool_]:
    filled = np.zeros(team[0].n_slots, dtype=bool)
    for part in team:
        filled[part.targets] = True
    return filled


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
    leading = parts[:1] if parts[0].n_filled == parts[0].n_slots else parts
    appearances = np.concatenate([np.arange(part.n_slots)[part.targets] for part in leading])
    first_rows = np.unique(appearances, return_index=True)[1]
    places = np.argsort(np.argsort(first_rows))
    return [replace(p, slots=places if p.slots is None else places[p.slots]) for p in parts]
