"""Files in, the fields of a fit out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Floats, Label
from stackweights.core.errors import InputError, Notice, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.files.names import says_prediction, says_score
from stackweights.files.roles import FileInput, RequestFields
from stackweights.files.scores import bundles, evidence, values
from stackweights.files.scores.gaps import Gaps
from stackweights.files.scores.joining import join, parts_to_join
from stackweights.files.scores.label_columns import mark_labels_file
from stackweights.files.scores.loading import Bundle, load
from stackweights.files.scores.naming import Model, choose_names, find_models
from stackweights.files.scores.options import (
    FILE_OPTIONS,
    FileOptions,
    refuse_row_fields,
    split_options,
)
from stackweights.files.scores.parts import Part
from stackweights.files.scores.row_values import as_input, joined_truth, row_fields, spelled_labels
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import find_structure
from stackweights.files.scores.targets import Finder, Found
from stackweights.files.sources import Source
from stackweights.fitting.options import FIELD_NAMES
from stackweights.inputs.scores import skipped_notices
from stackweights.problems.values.recognition import inspect_votes


def read_fit_files(
    sources: Sequence[Source], options: Mapping[str, object], limits: Limits
) -> FileInput:
    """`options` holds any of `FILE_OPTIONS`, `labels` as a file, and the request's other fields."""
    Fields(options, "", (*FIELD_NAMES, *FILE_OPTIONS))
    file_options, fields = split_options(options)
    sheets, found_bundles = load(sources, file_options, limits)
    return read_loaded(sheets, found_bundles, file_options, fields, limits)


def read_loaded(
    sheets: Sequence[Sheet],
    found_bundles: Sequence[Bundle],
    options: FileOptions,
    fields: RequestFields,
    limits: Limits,
) -> FileInput:
    if found_bundles:
        return bundles.for_fit(found_bundles, sheets, options, fields, limits)
    refuse_row_fields(fields)
    mark_labels_file(sheets)
    find_structure(sheets, options)
    gaps = Gaps.of(fields, sheets)
    found = Finder(sheets, fields, gaps, limits).find()
    _check_scores_found(found)
    setting, target = found.setting, found.setting.target
    parts = join(parts_to_join(sheets, limits), options.by_position, False, gaps.are_allowed)
    models = choose_names(find_models(parts, found.blocks, setting.is_one_of_several))
    limits.check("models", len(models), "files")
    cells = parts[0].n_slots * len(models) * target.width
    limits.check("cells", cells, "files")
    truth, by_row = joined_truth(parts), row_fields(parts)
    kinds = {name: _declared_type(fields, name) for name in models}
    scores = values.Scorer(setting, kinds).all_scores(models, cells)
    first = next(iter(models.values())).part
    skipped = None if gaps.are_allowed else values.rows_without_scores(scores, first)
    for name, model in models.items():
        values.check_finite(model, scores[name], gaps.are_allowed, skipped)
    if truth is not None:
        by_row["labels"] = spelled_labels(truth, setting)
        if truth.ndim == 1:
            lone = {n: scores[n] for n, m in models.items() if not kinds[n] and _may_be_feature(m)}
            lone = {name: own for name, own in lone.items() if own.ndim == 1}
            sheets[0].warnings += evidence.feature_notices(lone, truth, len(target.classes) == 2)
        if setting.has_one_class_per_row:
            _check_label_column(parts, list(scores.values()), truth)
            votes = [scores[name] for name, model in models.items() if model.block.is_vote]
            sheets[0].warnings += _counts_as_votes(fields, votes, truth, target.classes)
    if skipped is not None:
        scores = {name: part[~skipped] for name, part in scores.items()}
        by_row = {name: part[~skipped] for name, part in by_row.items()}
        sheets[0].warnings += skipped_notices(int(skipped.sum()))
    implied = gaps.fields_for([*scores.values(), *([] if truth is None else [truth])])
    fields = fields | found.fields | implied | by_row | {"scores": scores, "models": list(scores)}
    read = as_input(fields, sheets, parts)
    if skipped is None:
        return read
    return replace(read, id_columns={k: ids.filter(~skipped) for k, ids in read.id_columns.items()})


def _declared_type(fields: RequestFields, model: str) -> str | None:
    types = fields.get("score_types")
    kind = types.get(model) if isinstance(types, Mapping) else types
    return kind if isinstance(kind, str) else None


def _may_be_feature(model: Model) -> bool:
    """Whether nothing but its numbers made a model of this column."""
    block, sheet = model.block, model.part.sheet
    is_said = says_score(block.written) or says_prediction(block.written) or not block.stem
    has_others = len(sheet.all_with("score", "vote")) > 1 and not sheet.matrices
    return None in block.columns and has_others and not (is_said or block.is_forced)


def _check_label_column(parts: Sequence[Part], scores: Sequence[Floats], truth: Floats) -> None:
    """Scores that do not suit the classes of the wrong labels have been ignored, and count too."""
    part = next(part for part in parts if part.sheet.truth is not None)
    sheet = part.sheet
    if not (part.is_whole and sheet.rivals):
        return
    rivals = {c.name: part.in_order(c.distinct[1][part.rows].astype(float)) for c in sheet.rivals}
    unused = () if sheet.is_for_labels else sheet.all_with("ignored")
    shares = [part.in_order(c.values()[part.rows]) for c in unused if c.holds_shares]
    evidence.check_labels_are_predicted(sheet, [*scores, *shares], truth, rivals)


def _counts_as_votes(
    fields: RequestFields, votes: Sequence[Floats], truth: Floats, classes: Sequence[Label]
) -> tuple[Notice, ...]:
    """The fit gets votes as one-hot rows, in which it cannot see amounts."""
    are_numbers = all(type(name) in (int, float) for name in classes)
    votes = [own for own in votes if own.ndim == 2]
    if not (votes and are_numbers) or {"problem", "classes", "metric"} & fields.keys():
        return ()
    amounts, rows = np.array(classes, dtype=float), ~np.isnan(truth)
    given = np.column_stack([own @ amounts for own in votes])
    return inspect_votes(given[rows], amounts[truth[rows].astype(np.intp)])


def _check_scores_found(found: Found) -> None:
    blocks, classes = found.blocks, found.setting.target.classes
    for sheet, own in blocks.items():
        has_labels = sheet.first_with("label") is not None
        if own or (has_labels and (any(blocks.values()) or not sheet.all_with("ignored"))):
            continue
        what = f"scores for the classes {show_all(classes)}" if classes else "predictions"
        form = "COLUMN=MODEL:CLASS" if classes else "COLUMN=MODEL"
        form += ":LEVEL" * bool(found.setting.target.levels)
        fix = f"Name them with «score_columns», as «{form}», or check «label_column» and «problem»."
        if any("«abstain»" in role.reason for role in sheet.roles.values()):
            fix = f"If the value that is no class means no vote, set «abstain» to it. {fix}"
        problem = f"has no {what} among its columns {show_all(sheet.table.names)}. {fix}"
        raise sheet.error("scores_not_found", problem, "score_columns")
    if not any(blocks.values()):
        message = "The files hold only labels. If some are predicted, name the true ones' file with"
        raise InputError(
            "scores_not_found", f"{message} «labels»; or else add the scores.", "files"
        )
