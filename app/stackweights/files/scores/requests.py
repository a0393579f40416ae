"""Files in, a request's fields out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Expected, Floats, Label
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.fields import Fields
from stackweights.core.headings import name_key
from stackweights.core.limits import Limits
from stackweights.core.parallel import map_folds, thread_budget
from stackweights.files.labels import Labels
from stackweights.files.roles import FileInput
from stackweights.files.scores import bundles, values
from stackweights.files.scores.blocks import Block, Setting, find_blocks
from stackweights.files.scores.class_groups import ClassNames, unknown_class_columns
from stackweights.files.scores.joining import Part, join, split_by_model
from stackweights.files.scores.naming import Model, choose_names, describe_models, match_names
from stackweights.files.scores.options import FILE_OPTIONS, split_options
from stackweights.files.scores.sheets import Sheet, load
from stackweights.files.scores.structure import find_structure
from stackweights.files.scores.truth import (
    claim_label_columns,
    mark_labels_file,
    read_truth,
    refuse_unscored_labels,
)
from stackweights.files.sources import Source
from stackweights.files.tables.numbers import Texts
from stackweights.fitting.options import FIELD_NAMES
from stackweights.inputs.classification import read_positive
from stackweights.inputs.labels import match_classes, read_classes

# A table is joined and sorted by its ids, which would part its rows from these arrays.
_NOT_WITH_TABLES = {
    "sample_weight": "«weight_column»",
    "folds": "«fold_column»",
    "groups": "«group_column»",
    "time": "«time_column»",
    "features": "«meta»",
    "models": "NAME=FILE or «score_columns»",
    "layout": "the columns' names",
}


def read_fit_files(
    sources: Sequence[Source], options: Mapping[str, Any], limits: Limits
) -> FileInput:
    """`options` holds any of `FILE_OPTIONS`, `labels` as a file, and the request's other fields."""
    Fields(options, "", (*FIELD_NAMES, *FILE_OPTIONS))
    file_options, fields = split_options(options)
    sheets, found_bundles = load(sources, file_options, limits)
    if found_bundles:
        return bundles.for_fit(found_bundles, sheets, file_options, fields, limits)
    _refuse_row_fields(fields)
    mark_labels_file(sheets)
    find_structure(sheets, file_options)
    claim_label_columns(sheets, are_needed=True)
    declared = _declared_classes(fields, sheets)
    truth = read_truth(sheets, declared, limits)
    scoring = [
        sheet for sheet in sheets if not sheet.is_for_labels and (sheet.free or sheet.forced)
    ]
    classes = _classes(scoring, truth, declared)
    label_names = {name_key(c.name) for sheet in sheets for c in sheet.all_with("label")}
    setting = Setting(ClassNames(classes), len(scoring) > 1, label_names)
    blocks = {sheet: find_blocks(sheet, setting) for sheet in scoring}
    if not declared:
        refuse_unscored_labels(truth, classes, [b for found in blocks.values() for b in found])
    _check_scores_found(sheets, blocks, classes)
    parts = [part for sheet in sheets for part in split_by_model(sheet, limits)]
    parts = join(parts, file_options.by_position, keeps_order=False)
    models = choose_names(list(_models(parts, blocks, setting)))
    limits.check("models", len(models), "files")
    cells = parts[0].n_slots * len(models) * len(classes)
    limits.check("cells", cells, "files")
    fields |= _class_fields(fields, models, classes, truth)
    expected = Expected(classes, read_positive(Fields(fields, ""), classes), None)
    labels = np.array(classes)[values.joined_labels(parts, truth, classes)]
    by_row = {"labels": labels, **values.row_fields(parts)}
    scores = _scores(models, expected, fields, cells)
    skipped = values.rows_without_scores(scores, next(iter(models.values())).part)
    for name, model in models.items():
        values.check_finite(model, scores[name], skipped)
    if skipped is not None:
        scores = {name: part[~skipped] for name, part in scores.items()}
        by_row = {name: part[~skipped] for name, part in by_row.items()}
        message = f"The first {skipped.sum():,} rows have no scores from any model: skipped."
        sheets[0].warn("rows_skipped", message)
    return _result({**fields, **by_row, "scores": scores, "models": list(scores)}, sheets, parts)


def read_predict_files(
    sources: Sequence[Source], combiner: Combiner, options: Mapping[str, Any], limits: Limits
) -> FileInput:
    """The scores of the models that `combiner` needs, in the order of their first file's rows."""
    file_options, fields = split_options(options)
    sheets, found_bundles = load(sources, file_options, limits)
    if found_bundles:
        return bundles.for_prediction(found_bundles, sheets, file_options, fields, combiner, limits)
    _refuse_row_fields(fields)
    find_structure(sheets, file_options, combiner.models)
    claim_label_columns(sheets, are_needed=False)
    setting = Setting(ClassNames(combiner.classes), len(sheets) > 1, models=set(combiner.models))
    _refuse_unknown_classes(sheets, setting.names, "the combiner's")
    blocks = {sheet: find_blocks(sheet, setting) for sheet in sheets}
    parts = [part for sheet in sheets for part in split_by_model(sheet, limits)]
    offered = list(_models(parts, blocks, setting))
    models = match_names(offered, combiner.models, combiner.required_models)
    needed = {model.part for model in models.values()}
    used = [part for part in parts if part in needed]
    joined = dict(zip(used, join(used, file_options.by_position, keeps_order=True), strict=True))
    limits.check("cells", joined[used[0]].n_slots * len(models) * len(combiner.classes), "files")
    for model in offered:
        for column in model.block.columns.values():
            model.part.sheet.ignore(column, "the combiner does not need it")
    expected = Expected(combiner.classes, combiner._recipe.target.positive, None)
    types = dict(zip(combiner.models, combiner.score_types, strict=True))
    scores = {}
    for name, model in models.items():
        placed = Model(joined[model.part], model.block, model.names)
        scores[name] = values.model_scores(name, placed, expected, types[name])
        values.check_finite(placed, scores[name], None)
        if types[name] in ("probability", "percent"):
            values.warn_of_hard_labels(name, placed, scores[name])
    placed_parts = list(joined.values())
    found = _result({**fields, "scores": scores}, sheets, placed_parts)
    return replace(found, id_columns=_ids(placed_parts))


def _scores(
    models: Mapping[str, Model], expected: Expected, fields: Mapping[str, Any], cells: int
) -> dict[str, Floats]:
    """On several threads, as Arrow reads: putting shuffled rows in order takes nearly as long."""

    def scores_of(name: str) -> Floats:
        return values.model_scores(name, models[name], expected, _declared_type(fields, name))

    with thread_budget():
        return dict(zip(models, map_folds(scores_of, models, cells=cells), strict=True))


def _refuse_row_fields(fields: Mapping[str, Any]) -> None:
    for name, instead in _NOT_WITH_TABLES.items():
        if name in fields:
            message = f"«{name}» is only for an array that holds all models. Use {instead}."
            raise InputError("invalid_value", message, name)


def _declared_classes(fields: Mapping[str, Any], sheets: Sequence[Sheet]) -> tuple[Label, ...]:
    given = [fields.get("classes"), *(sheet.classes for sheet in sheets)]
    return next((read_classes(classes) for classes in given if classes is not None), ())


def _declared_type(fields: Mapping[str, Any], model: str) -> str | None:
    types = fields.get("score_types")
    kind = types.get(model) if isinstance(types, Mapping) else types
    return kind if isinstance(kind, str) else None


def _classes(
    sheets: Sequence[Sheet], truth: Mapping[Sheet, Labels], declared: Sequence[Label]
) -> tuple[Label, ...]:
    """The labels that occur, and the classes that have a column of scores but no row."""
    first = min(truth, key=lambda sheet: not sheet.is_for_labels)
    seen = sorted(truth[first].values)
    if declared:
        spelled = dict(zip(match_classes(seen, declared), seen, strict=True))
        classes = tuple(
            spelled.get(k) if k in spelled else _like(seen[0], name)
            for k, name in enumerate(declared)
        )
        if None in classes:
            classes = tuple(map(str, declared))
        _refuse_unknown_classes(sheets, ClassNames(_known(classes)), "«classes»")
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
        return type(example)(int(name)) if abs(int(name)) < 2**53 else None
    except ValueError:
        return None


def _refuse_unknown_classes(sheets: Sequence[Sheet], names: ClassNames, source: str) -> None:
    for sheet in sheets:
        for name, column in unknown_class_columns(sheet.free, names).items():
            if column.numbers is not None and np.nansum(column.numbers) > 0:
                problem = f"has scores for class {show(name)}, which is not among {source}"
                raise sheet.error(
                    "unknown_class",
                    f"{problem}: {show_all(names.classes)}. Fit with all classes in «classes».",
                    "classes",
                )


def _check_scores_found(
    sheets: Sequence[Sheet], blocks: Mapping[Sheet, Sequence[Block]], classes: Sequence[Label]
) -> None:
    for sheet in sheets:
        has_other_use = sheet.first_with("label") is not None and any(blocks.values())
        if not any(blocks.values()) and sheet not in blocks:
            continue
        if not blocks.get(sheet) and not has_other_use and not sheet.is_for_labels:
            raise sheet.error(
                "scores_not_found",
                f"has no scores for the classes {show_all(classes)} among its columns "
                f"{show_all(sheet.table.names)}. Name them with «score_columns», as "
                "COLUMN=MODEL:CLASS.",
                "score_columns",
            )
    if not any(blocks.values()):
        message = "The files hold only labels. If some are predicted, name the true ones' file with"
        raise InputError(
            "scores_not_found", f"{message} «labels»; or else add the scores.", "files"
        )


def _models(
    parts: Sequence[Part], blocks: Mapping[Sheet, Sequence[Block]], setting: Setting
) -> Iterator[Model]:
    for part in parts:
        yield from describe_models(part, blocks.get(part.sheet, ()), setting.is_one_of_several)


def _class_fields(
    fields: Mapping[str, Any],
    models: Mapping[str, Model],
    classes: Sequence[Label],
    truth: Mapping[Sheet, Labels],
) -> dict[str, Any]:
    """`classes` only where the labels do not imply them, so that a guess is still reported."""
    found: dict[str, Any] = {}
    is_implied = any(sorted(labels.values) == list(classes) for labels in truth.values())
    if "classes" in fields or not is_implied:
        found["classes"] = list(classes)
    lone = {
        k
        for m in models.values()
        if len(m.block.columns) == 1 and not m.block.is_vote
        for k in m.block.columns
    }
    if len(classes) == 2 and len(lone) == 1 and "positive_class" not in fields:
        (k,) = lone
        if k is not None and isinstance(classes[k], str):
            found["positive_class"] = classes[k]
    return found


def _result(fields: dict[str, Any], sheets: Sequence[Sheet], parts: Sequence[Part]) -> FileInput:
    warnings = [warning for sheet in sheets for warning in sheet.warnings]
    if repeated := next((part for part in parts if part.has_repeats), None):
        message = f"Rows of {repeated.shown} are scored in several folds or repeats: averaged."
        warnings.append(Notice("repeats_averaged", message))
    roles = [role for sheet in sheets for role in sheet.listed_roles()]
    forms = {s.table.file: f"{s.table.n_rows:,} rows; {s.table.form}" for s in sheets}
    return FileInput(fields, roles, list(dict.fromkeys(warnings)), forms)


def _ids(parts: Sequence[Part]) -> dict[str, Texts]:
    for part in parts:
        if columns := part.sheet.all_with("id"):
            return {column.name: column.cells.take(part.file_rows) for column in columns}
    return {}
