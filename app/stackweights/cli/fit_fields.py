"""From the text of `fit`'s flags to the fields of a request, which the core then checks."""

import csv
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stackweights.cli.fit_flags import option_flags
from stackweights.core.documents import read_document
from stackweights.core.errors import InputError, show


def request_fields(options: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    """From the flags of `FitOptions`, and the command's own. What was not given is left out."""
    given = {name: value for name, value in options.items() if value not in (None, [], ())}
    fields = {name: _read(name, value) for name, value in given.items()}
    fields["method"] = _method(given.get("method"), _pairs("--set", others["settings"], _value))
    fields["metric"] = metric_field(given.get("metric"), others["fpr"], others["metric_settings"])
    return {name: value for name, value in fields.items() if value is not None}


def _read(name: str, given: Any) -> Any:
    flag = option_flags()[name]
    if name == "score_types" and len(given) == 1 and "=" not in given[0]:
        return given[0]
    if name == "orderings":
        return [_ordering(text) for text in given]
    if name == "related":
        return [read_document(text) if Path(text).is_file() else text for text in given]
    if flag.form in ("pairs", "repeated"):
        return _pairs(str(flag.name), given, _value if flag.form == "pairs" else str)
    if flag.form == "numbers":
        return [_value(text) for text in _names(given) or ()]
    if flag.form == "list":
        return _names(given)
    return _value(given) if flag.form == "json" and isinstance(given, str) else given


def _names(text: str | None) -> list[str] | None:
    """Separated by commas, and quoted as in CSV where a name holds one."""
    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]


def _value(text: str) -> Any:
    """JSON where it parses, and otherwise text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return float(text)
        except ValueError:
            return text


def _pairs(
    flag: str, texts: Sequence[str] | None, read: Callable[[str], Any]
) -> dict[str, object] | None:
    pairs = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not name:
            raise InputError("invalid_value", f"{flag} is {show(text)}. Give NAME=VALUE.")
        pairs[name] = read(value)
    return pairs or None


def _method(text: str | None, settings: dict[str, object] | None) -> Any:
    """A name, a JSON object, or a file with one: a custom tying is too long to type."""
    if text is None or not (text.lstrip().startswith("{") or text.endswith(".json")):
        return text if settings is None else {"name": text or "auto", **settings}
    try:
        method = json.loads(Path(text).read_bytes() if text.endswith(".json") else text)
    except (ValueError, RecursionError):
        method = None
    if not isinstance(method, dict):
        message = f"--method {show(text)} is not a JSON object. Give a name, and options by --set."
        raise InputError("invalid_json", message, "method")
    return method | (settings or {})


def metric_field(text: str | None, fpr: float | None, settings: Sequence[str] | None) -> Any:
    parameters = _pairs("--metric-set", settings, _value)
    if fpr is not None:
        return {"name": text or "recall_at_fpr", "fpr": fpr}
    if parameters:
        return {"name": text, **parameters}
    if text == "recall_at_fpr":
        message = "--metric recall_at_fpr needs a false-positive rate. Add --fpr 0.01, say."
        raise InputError("missing_field", message, "metric.fpr")
    return _value(text) if text and text.startswith("{") else text


def _ordering(text: str) -> dict[str, Any]:
    parts = _names(text) or []
    if len(parts) not in (2, 3):
        message = f"--ordering is {show(text)}. Give BETTER,WORSE or BETTER,WORSE,RELIABILITY."
        raise InputError("invalid_value", message, "orderings")
    return {"better": parts[0], "worse": parts[1], "reliability": _value((*parts, "1")[2])}
