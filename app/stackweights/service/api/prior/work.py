"""From bodies to the prior's slow operations. These run in a pool's process."""

from collections.abc import Mapping
from typing import Any

from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.prior import Task
from stackweights.prior.answers import MetaAnswer
from stackweights.prior.question import split_commas
from stackweights.prior.similarity.model import SimilarityModel
from stackweights.prior.task_fields import parse_tasks
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.json_text import decode_json
from stackweights.service.bodies.request_fields import decompress, read_fields, read_upload
from stackweights.service.jobs import process
from stackweights.service.operations import advising, corpus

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


def read_question(body: Body, limits: Limits) -> tuple[Mapping[str, Any], list[Notice]]:
    fields, warnings = _read_table(body, limits)
    return advising.without_table(fields), warnings


def describe_table(body: Body, limits: Limits) -> MetaAnswer:
    return advising.describe_table(*_read_table(body, limits))


def read_export(body: Body, limits: Limits) -> tuple[list[Task], list[Notice]]:
    return parse_tasks(decode_json(decompress(body, limits).read(), limits))


def train_model(database_url: str, seed: int) -> SimilarityModel:
    return corpus.train_model(process.database(database_url), seed)
