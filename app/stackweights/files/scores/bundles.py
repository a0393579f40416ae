"""NumPy files that hold all models in one array. Their rows stay in place, as in a request."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import InputError, show, show_all, suggest
from stackweights.core.fields import Fields
from stackweights.core.headings import is_named
from stackweights.core.limits import Limits
from stackweights.files.arrays import request_fields
from stackweights.files.roles import FileInput, RequestFields, Role
from stackweights.files.scores import targets
from stackweights.files.scores.classes import read_truth
from stackweights.files.scores.gaps import Gaps
from stackweights.files.scores.joining import join
from stackweights.files.scores.later_fields import is_meant_as
from stackweights.files.scores.loading import Bundle
from stackweights.files.scores.options import FileOptions
from stackweights.files.scores.parts import Part
from stackweights.files.scores.row_values import row_fields
from stackweights.files.scores.sheets import Sheet, is_named_for_labels
from stackweights.files.scores.structure import find_structure
from stackweights.files.sources import file_error
from stackweights.fitting.options import FIELD_NAMES
from stackweights.inputs.by_model import read_model_names
from stackweights.inputs.labels import match_classes, read_classes
from stackweights.metrics.choosing import name_in
from stackweights.problems.choosing import stated_problem

_FIELD_OF_ROLE = {
    "id": "id",
    "label": "labels",
    "fold": "folds",
    "group": "groups",
    "time": "time",
    "weight": "sample_weight",
}
_ROLE_OF_FIELD = {field: role for role, field in _FIELD_OF_ROLE.items()} | {"scores": "score"}
_BY_ROW = ("labels", "groups", "time", "sample_weight")
_FOR_PREDICTION = ("scores", "models", "classes", "layout", "id")


def for_fit(
    bundles: Sequence[Bundle],
    sheets: Sequence[Sheet],
    options: FileOptions,
    given: RequestFields,
    limits: Limits,
) -> FileInput:
    """Other files may only bring the labels."""
    bundle = _only(bundles, sheets[1:])
    found, roles = _read(bundle, options, (*FIELD_NAMES, "id"), limits, is_alone=not sheets)
    found.pop("id", None)
    forms = {bundle.file: "NumPy"}
    for sheet in sheets:
        has_fractions = any(column.has_fractions for column in sheet.table.columns)
        if has_fractions and not (sheet.is_for_labels or is_named_for_labels(sheet)):
            _only(bundles, sheets)
        found |= _read_labels_file(sheet, options, found | given, limits)
        roles += sheet.listed_roles()
        forms[sheet.table.file] = sheet.table.described
    if "labels" not in found and name_in((found | given).get("method")) != "dawid_skene":
        problem = "has no array 'labels'. Name it with «label_column», or give a file in «labels»."
        raise file_error(bundle.file, "labels_not_found", problem, "labels")
    return FileInput({**found, **given}, roles, [w for s in sheets for w in s.warnings], forms)


def _read_labels_file(
    sheet: Sheet, options: FileOptions, fields: RequestFields, limits: Limits
) -> RequestFields:
    sheet.is_for_labels = True
    find_structure([sheet], options.without_score_options())
    are_numbers, sets = targets.claim_labels([sheet], stated_problem(Fields(fields, "")))
    gaps = Gaps.of(fields, [sheet])
    gaps.blank_labels([sheet], fields.get("classes"))
    whole = Part(sheet, slice(None))
    if join([whole], options.by_position, keeps_order=False)[0].slots is not None:
        problem = "is not in the order of its ids, and the scores have none."
        raise sheet.error(
            "missing_id",
            f"{problem} Set «by_position» if their rows are in one order.",
            "by_position",
        )
    in_place = join([whole], by_position=True, keeps_order=False)
    found: RequestFields = row_fields(in_place)
    if are_numbers or (not sets and len(sheet.label_column.distinct[0]) > limits.classes):
        targets.read_number_truth([sheet], gaps)
        return found | {"labels": sheet.truth}
    if sets:
        found["classes"] = list(sets[sheet])
        targets.read_set_truth(sets, found["classes"], gaps)
        return found | {"labels": sheet.truth}
    return found | {"labels": read_truth([sheet], (), limits, gaps.are_allowed)[sheet].to_array()}


def for_evaluation(
    bundles: Sequence[Bundle],
    sheets: Sequence[Sheet],
    options: FileOptions,
    given: RequestFields,
    combiners: Sequence[Combiner],
    limits: Limits,
) -> FileInput:
    known = {"problem": combiners[0].problem}
    found = for_fit(bundles, sheets, options, known | given, limits)
    scores = for_prediction(
        bundles,
        (),
        replace(options, columns=dict.fromkeys(options.columns, ())),
        {},
        combiners[0],
        limits,
    )
    by_row = {name: found.fields[name] for name in _BY_ROW if name in found.fields}
    return replace(found, fields=by_row | scores.fields | given)


def for_prediction(
    bundles: Sequence[Bundle],
    sheets: Sequence[Sheet],
    options: FileOptions,
    given: RequestFields,
    combiner: Combiner,
    limits: Limits,
) -> FileInput:
    bundle = _only(bundles, sheets)
    found, roles = _read(bundle, options, _FOR_PREDICTION, limits, is_alone=True)
    found |= given
    ids = found.pop("id", None)
    if (classes := found.pop("classes", None)) is not None:
        order = match_classes(read_classes(classes), combiner.classes)
        if order != list(range(len(combiner.classes))):
            problem = (
                f"does not have the combiner's classes in order: {show_all(combiner.classes)}."
            )
            raise file_error(
                bundle.file, "unknown_class", f"{problem} Reorder its columns.", "classes"
            )
    if "models" in found:
        names = read_model_names(Fields({"models": found.pop("models")}, ""))
        if names != combiner.models and not isinstance(found["scores"], Mapping):
            found["scores"] = _by_name(bundle, found["scores"], names, found.pop("layout", None))
    id_columns = {} if ids is None else {"id": pa.array(np.ravel(ids).astype(str))}
    return FileInput(found, roles, [], {bundle.file: "NumPy"}, id_columns)


def _by_name(
    bundle: Bundle, scores: Any, names: Sequence[str], layout: Any
) -> dict[str, NDArray[Any]]:
    axis = {"sample_class_model": -1, "model_sample_class": 0}.get(str(layout), 1)
    is_array = isinstance(scores, np.ndarray) and scores.ndim > 1
    if (
        is_array
        and str(layout) == "sample_flat"
        and scores.size % (len(scores) * len(names) or 1) == 0
    ):
        scores = scores.reshape(len(scores), len(names), scores[:1].size // len(names))
    if not is_array or scores.shape[axis] != len(names):
        problem = f"names {len(names)} models, which do not fit the shape of its scores."
        raise file_error(bundle.file, "length_mismatch", f"{problem} Check «layout».", "models")
    return dict(zip(names, np.moveaxis(scores, axis, 0), strict=True))


def _only(bundles: Sequence[Bundle], others: Sequence[Sheet]) -> Bundle:
    if len(bundles) > 1 or others:
        problem = "holds all the models' scores, so it cannot be joined with other scores."
        raise file_error(
            bundles[0].file, "unsupported_file", f"{problem} Save a file for each model."
        )
    return bundles[0]


def _read(
    bundle: Bundle, options: FileOptions, wanted: Sequence[str], limits: Limits, is_alone: bool
) -> tuple[RequestFields, list[Role]]:
    """The `wanted` fields, and each array's role."""
    names = [n for n in bundle.arrays if not any(fnmatchcase(n, p) for p in options.ignored)]
    sources = _sources_of_fields(bundle, names, options, is_alone)
    fields = {name: field for field, name in sources.items()}
    arrays = {}
    roles = []
    for name, array in bundle.arrays.items():
        field = fields.get(name, "" if name in sources or name not in names else name)
        kind = field.partition("/")[0]
        is_used = kind == "options" or (kind in wanted and is_meant_as(kind, array, bundle.arrays))
        role = _ROLE_OF_FIELD.get(kind, "field") if is_used else "ignored"
        roles.append(Role(bundle.file, name or "values", role))
        if is_used:
            arrays[field] = array
    found = request_fields(arrays, limits)
    if "scores" not in found:
        problem = (
            f"has no array 'scores' among {show_all(bundle.arrays)}. Name it with «score_columns»."
        )
        raise file_error(bundle.file, "scores_not_found", problem, "score_columns")
    is_fit = "labels" in wanted
    return {k: v for k, v in found.items() if v is not None and (is_fit or k in wanted)}, roles


def _sources_of_fields(
    bundle: Bundle, names: Sequence[str], options: FileOptions, is_alone: bool
) -> dict[str, str]:
    """The arrays that stand for a field of another name."""
    guesses = {
        "scores": [name for name in names if bundle.arrays[name].ndim > 2 and "/" not in name],
        "labels": [name for name in names if is_named("label", name) and name != "classes"],
        "models": [name for name in names if name in ("names", "model_names")],
        "id": [name for name in names if name in ("ids", "row_id", "row_ids")],
    }
    sources = {f: found[0] for f, found in guesses.items() if len(found) == 1 and f not in names}
    asked = {"scores": options.scores} | {f: options.columns[r] for r, f in _FIELD_OF_ROLE.items()}
    for field, (name, *_) in ((field, given) for field, given in asked.items() if given):
        if name in bundle.arrays:
            sources[field] = name
        elif is_alone or field == "scores":
            message = f"The file has no array {show(name)}. {suggest(name, bundle.arrays)}"
            raise InputError("unknown_column", message, field)
    return sources
