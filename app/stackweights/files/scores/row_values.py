"""Each row's label, fold, group, time and weight, in the order of the join."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.errors import InputError, Notice
from stackweights.files.roles import FileInput, RequestFields
from stackweights.files.scores.parts import Part
from stackweights.files.scores.setting import Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.numbers import Texts
from stackweights.files.tables.table import Column

_FIELDS = {"weight": "sample_weight", "group": "groups", "time": "time"}


def joined_truth(parts: Sequence[Part]) -> Floats | None:
    """As `Sheet.truth`. Every file with labels must agree."""
    truths = {part: part.sheet.truth for part in parts if part.sheet.truth is not None}
    if not truths:
        return None
    holders = sorted(truths, key=lambda part: not part.sheet.is_for_labels)
    first = holders[0]
    if len(holders) == 1 and first.is_whole:
        return first.in_order(truths[first][first.rows])
    joined = np.full((first.n_slots, *truths[first].shape[1:]), np.nan)
    for part in holders:
        own = truths[part][part.rows]
        is_new = np.isnan(joined[part.targets]) & ~np.isnan(own)
        rows = is_new.reshape(len(own), -1).any(axis=1)
        joined[np.arange(part.n_slots)[part.targets][rows]] = own[rows]
        # Files may round one number to different digits.
        differs = ~np.isclose(own, joined[part.targets], rtol=1e-6, atol=0) & ~np.isnan(own)
        differs = differs.reshape(len(own), -1).any(axis=1)
        if differs.any():
            raise InputError(
                "label_mismatch",
                f"{int(differs.sum()):,} labels in {part.shown} differ from {first.shown}, first "
                f"in data row {part.row_numbers[differs.argmax()] + 1:,}. Check the ids and the "
                "order of the rows; if the column holds predictions, give the true labels with "
                "«labels».",
                "labels",
            )
    return joined


def row_fields(parts: Sequence[Part]) -> dict[str, NDArray[Any]]:
    """The request's `folds`, `groups`, `time` and `sample_weight`."""
    fields = {}
    for role, field in _FIELDS.items():
        columns = {p.sheet: column for p in parts if (column := p.sheet.first_with(role))}
        if columns:
            fields[field] = _row_field(parts, columns, role)
    if (folds := _shared_folds(parts)) is not None:
        fields["folds"] = folds
    return fields


def _row_field(parts: Sequence[Part], columns: dict[Sheet, Column], role: str) -> NDArray[Any]:
    sheets, positions = _sources(parts, columns)
    for sheet in sheets:
        column = columns[sheet]
        numbers = (
            sheet.table.numbers_of(column, _FIELDS[role]) if role == "weight" else column.numbers
        )
        gaps = column.distinct[1] < 0 if numbers is None else np.isnan(numbers)
        if gaps.any():
            row = int(gaps.argmax())
            raise sheet.table.cell_error("missing_value", column, row, "Fill it in.", _FIELDS[role])
    if (positions < 0).any():
        problem = f"gives no {role} for {(positions < 0).sum():,} rows that other files have."
        raise sheets[0].error("missing_value", f"{problem} Add those rows.", _FIELDS[role])
    if role == "group":
        cells = pa.concat_arrays([columns[sheet].cells for sheet in sheets])
        return Column(role, lambda: cells).distinct[1][positions]
    return np.asarray(np.concatenate([columns[sheet].values() for sheet in sheets])[positions])


def _sources(
    parts: Sequence[Part], holders: Container[Sheet]
) -> tuple[list[Sheet], NDArray[np.intp]]:
    """The first `holders` that cover the result, and [n] positions in their rows end to end."""
    starts: dict[Sheet, int] = {}
    positions = np.full(parts[0].n_slots, -1, dtype=np.intp)
    for part in parts:
        if part.sheet in holders:
            if part.sheet not in starts:
                starts[part.sheet] = sum(sheet.table.n_rows for sheet in starts)
            known = positions[part.targets]
            positions[part.targets] = np.where(
                known < 0, starts[part.sheet] + part.row_numbers, known
            )
            if part.n_filled == part.n_slots:
                break
    return list(starts), positions


def _joined_ids(parts: Sequence[Part]) -> dict[str, Texts]:
    """By heading, the ids as they were written."""
    with_ids = [part.sheet for part in parts if part.sheet.id_columns]
    if not with_ids:
        return {}
    names = [column.name for column in with_ids[0].id_columns]
    holders = {sheet for sheet in with_ids if len(sheet.id_columns) == len(names)}
    sheets, positions = _sources(parts, holders)
    rows = pa.array(positions, mask=positions < 0)

    def cells(sheet: Sheet, j: int) -> Texts:
        namesakes = [column for column in sheet.id_columns if column.name == names[j]]
        return (namesakes or sheet.id_columns[j:])[0].cells

    return {
        name: pa.concat_arrays([cells(sheet, j) for sheet in sheets]).take(rows)
        for j, name in enumerate(names)
    }


def _shared_folds(parts: Sequence[Part]) -> NDArray[np.intp] | None:
    """The folds, if all files were split alike and only once."""
    if any(part.has_repeats for part in parts):
        return None
    splits: dict[object, NDArray[np.intp]] = defaultdict(lambda: np.full(parts[0].n_slots, -1))
    owners: dict[object, Part] = {}
    for part in parts:
        sheet = part.sheet
        column = next((c for c in sheet.all_with("fold")[-1:] if len(c.distinct[0]) > 1), None)
        key: object = sheet
        if sheet.place is not None and sheet.form != "forecasts":
            key = (sheet.family, part.name)
            splits[key][part.targets] = sheet.place
        elif column is not None:
            key = part if part.is_whole else sheet
            splits[key][part.targets] = column.distinct[1][part.rows] + 1
        owners.setdefault(key, part)
    whole = [(owners[key], folds) for key, folds in splits.items() if (folds >= 0).all()]
    for part, folds in whole[1:]:
        first, shared = whole[0]
        pairs = np.unique(shared * (folds.max() + 1) + folds)
        if not len(pairs) == len(np.unique(shared)) == len(np.unique(folds)):
            message = f"The folds of {part.shown} differ from those of {first.shown}"
            part.sheet.warn("folds_differ", f"{message}, so validation draws its own.")
            return None
    return whole[0][1] if whole else None


def spelled_labels(truth: Floats, setting: Setting) -> NDArray[Any]:
    """The request's `labels`, with None or NaN where a row has none."""
    is_absent = np.isnan(truth)
    if not setting.has_one_class_per_row:
        is_whole = not is_absent.any() and ((np.floor(truth) == truth) & (abs(truth) < 2**53)).all()
        return truth.astype(np.int64) if is_whole else truth
    classes = setting.target.classes
    places = np.where(is_absent, -1, truth).astype(np.intp)
    return (np.array([*classes, None], dtype=object) if is_absent.any() else np.array(classes))[
        places
    ]


def as_input(fields: RequestFields, sheets: Sequence[Sheet], parts: Sequence[Part]) -> FileInput:
    warnings = [warning for sheet in sheets for warning in sheet.warnings]
    if repeated := next((part for part in parts if part.has_repeats), None):
        message = f"Rows of {repeated.shown} are scored in several folds or repeats: averaged."
        warnings.append(Notice("repeats_averaged", message))
    roles = [role for sheet in sheets for role in sheet.listed_roles()]
    forms = {sheet.table.file: sheet.table.described for sheet in sheets}
    return FileInput(fields, roles, list(dict.fromkeys(warnings)), forms, _joined_ids(parts))
