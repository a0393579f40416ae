"""The prior's heavy work, which runs in a pool's process when it may be slow."""

from collections.abc import Mapping
from typing import Any

from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.prior import Task, compute_meta, compute_meta_pca
from stackweights.prior.meta.names import META_VERSION
from stackweights.prior.queries import SOI_FIELDS, read_meta, split_commas
from stackweights.prior.similarity.model import SimilarityModel, train_similarity
from stackweights.prior.tasks import parse_tasks
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.json_text import decode_json
from stackweights.service.bodies.request_fields import decompress, read_fields, read_upload
from stackweights.service.jobs import process
from stackweights.service.storage.corpus import load_prior

_TABLE_OPTIONS = ("label_column", "decimal", "encoding")
_LISTS = ("algorithms", "exclude", "triples")


def _read_table(body: Body, limits: Limits) -> tuple[Mapping[str, Any], list[Notice]]:
    """The body's fields, with an uploaded table as `features` and `labels`."""
    if body.kind != "multipart":
        return read_fields(body, limits), []
    from stackweights.files import read_raw_data

    try:
        sources, options = read_upload(body, limits)
    except InputError as error:
        if error.code != "missing_field":
            raise
        sources, options = [], {}
    if len(sources) != 1 or {"features", "labels"} & options.keys():
        message = "Upload one table that has the labels in a column, as in curl -F file=@data.csv."
        raise InputError("invalid_value", message, "file")
    label, decimal, encoding = (Fields(options, "").text(name, None) for name in _TABLE_OPTIONS)
    table = read_raw_data(sources[0], label, limits, decimal=decimal, encoding=encoding)
    fields = {
        name: split_commas([value]) if name in _LISTS and isinstance(value, str) else value
        for name, value in options.items()
        if name not in _TABLE_OPTIONS
    }
    return fields | {"features": table.features, "labels": table.labels}, table.warnings


def read_question(body: Body, limits: Limits) -> tuple[dict[str, Any], list[Notice]]:
    """The fields of `POST /soi`, with any raw data reduced to `meta`."""
    fields, warnings = _read_table(body, limits)
    meta = read_meta(Fields(fields, "", SOI_FIELDS))
    return {**fields, "meta": meta, "features": None, "labels": None}, warnings


def describe_table(body: Body, limits: Limits) -> dict[str, Any]:
    fields, warnings = _read_table(body, limits)
    Fields(fields, "", ("features", "labels")).require("features", "labels")
    table = fields["features"], fields["labels"]
    return {
        "meta": compute_meta(*table),
        "meta_pca": compute_meta_pca(*table),
        "meta_version": META_VERSION,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def read_export(body: Body, limits: Limits) -> tuple[list[Task], list[Notice]]:
    return parse_tasks(decode_json(decompress(body, limits).read(), limits))


def train_model(database_url: str, seed: int) -> SimilarityModel:
    return train_similarity(load_prior(process.database(database_url)).tasks, seed)
