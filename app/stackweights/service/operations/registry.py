"""Stored combiners and their aliases: the calls that take a caller's own words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields, single
from stackweights.core.references import Reference, check_name
from stackweights.evaluation.report import Report
from stackweights.fitting.result import FitResult
from stackweights.service.operations.documents import to_json
from stackweights.service.operations.fitting import summarise
from stackweights.service.storage import aliases
from stackweights.service.storage.aliases import Alias, Change
from stackweights.service.storage.combiners import Answer, insert_combiner
from stackweights.service.storage.database import Database
from stackweights.service.storage.tables import new_id

_NO_REPORT = "It was fitted elsewhere, and stored without its report."


@dataclass(frozen=True)
class Receipt:
    """Where a combiner was stored. Without a name it has no version."""

    id: str
    name: str | None
    version: int | None


def read_fitted(given: Mapping[str, Any]) -> Answer:
    """Check a combiner that was fitted elsewhere, or a fit's whole answer."""
    fields = Fields(given, "", ("combiner", "name"))
    fields.require("combiner")
    name = fields.text("name", None)
    if name is not None:
        check_name(name)
    document = fields.nested("combiner")
    if "report" in document and "format" not in document:
        result = FitResult.from_dict(document.values)
        _check_report(result)
    else:
        report = {"verdict": {"code": "not_evaluated", "message": _NO_REPORT}, "held_out": None}
        result = FitResult(None, Combiner.from_dict(document.values), cast(Report, report), [])
    stored_id = new_id()
    result = replace(result, id=stored_id, name=name, version=None, held_out_predictions=None)
    try:
        content = to_json(result.to_dict())
    except UnicodeEncodeError:
        message = "«combiner» holds text that is not valid Unicode. Send the file as it was saved."
        raise InputError("invalid_text", message, "combiner") from None
    return Answer(content, summarise(result, stored_id))


def _check_report(result: FitResult) -> None:
    """By showing it, which also finds parts that contradict each other."""
    from stackweights.report.fit_report import report_page

    try:
        repr(result)
        report_page(result, "browser")
    except Exception:
        message = "«combiner» has a damaged report. Send the fit's answer whole, or its combiner."
        raise InputError("invalid_value", message, "combiner.report") from None


def store_fitted(database: Database, answer: Answer) -> Receipt:
    assert answer.summary is not None
    with database.write() as connection:
        stored = insert_combiner(connection, answer.summary, answer.json)
    return Receipt(stored.id, stored.name, stored.version)


def get_alias(database: Database, alias: str) -> Alias:
    return aliases.load_alias(database, Reference.of_alias(alias))


def move_alias(
    database: Database, alias: str, given: Mapping[str, Any], key_name: str | None = None
) -> Alias:
    fields = Fields(given, "", ("combiner", "expected"))
    change = _change(alias, fields, key_name)
    fields.require("combiner")
    if isinstance(single(given["combiner"]), Mapping):
        fields.refuse("combiner", "Store it with POST /combiners first, and give its reference.")
    return aliases.move_alias(database, change, fields.text("combiner", ""))


def roll_back(
    database: Database, alias: str, given: Mapping[str, Any], key_name: str | None = None
) -> Alias:
    return aliases.roll_back(database, _change(alias, Fields(given, "", ["expected"]), key_name))


def delete_alias(database: Database, alias: str, key_name: str | None = None) -> Alias:
    return aliases.delete_alias(database, Change(Reference.of_alias(alias), key_name=key_name))


def _change(alias: str, fields: Fields, key_name: str | None) -> Change:
    return Change(Reference.of_alias(alias), fields.text("expected", None), key_name)
