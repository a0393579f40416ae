"""From the text of `fit`'s flags to the fields of a request, which the core then checks."""

import csv
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stackweights.core.errors import InputError, show

_AS_GIVEN = ("positive_class", "max_models", "max_cost", "seed", "layout")


def request_fields(flags: Mapping[str, Any]) -> dict[str, Any]:
    """`flags` are the command's parameters. Those that were not given are left out."""
    fields = {name: flags[name] for name in _AS_GIVEN}
    fields |= {name: False for name in ("prior", "evaluate", "store") if flags[f"no_{name}"]}
    fields |= {
        "classes": _names(flags["classes"]),
        "models": _names(flags["models"]),
        "method": _method(flags["method"], _pairs("--set", flags["settings"], _value)),
        "metric": _metric(flags["metric"], flags["fpr"]),
        "score_types": _score_types(flags["score_types"]),
        "costs": _pairs("--cost", flags["costs"], _value),
        "algorithms": _pairs("--algorithm", flags["algorithms"], str),
        "meta": _pairs("--meta", flags["meta"], _value),
        "orderings": [_ordering(text) for text in flags["orderings"] or ()] or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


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
) -> dict[str, Any] | None:
    pairs = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not name:
            raise InputError("invalid_value", f"{flag} is {show(text)}. Give NAME=VALUE.")
        pairs[name] = read(value)
    return pairs or None


def _method(text: str | None, settings: dict[str, Any] | None) -> Any:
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


def _metric(text: str | None, fpr: float | None) -> Any:
    if fpr is not None:
        return {"name": text or "recall_at_fpr", "fpr": fpr}
    if text == "recall_at_fpr":
        message = "--metric recall_at_fpr needs a false-positive rate. Add --fpr 0.01, say."
        raise InputError("missing_field", message, "metric.fpr")
    return _value(text) if text and text.startswith("{") else text


def _score_types(texts: Sequence[str] | None) -> Any:
    is_for_all = texts is not None and len(texts) == 1 and "=" not in texts[0]
    return texts[0] if texts and is_for_all else _pairs("--score-type", texts, str)


def _ordering(text: str) -> dict[str, Any]:
    parts = _names(text) or []
    if len(parts) not in (2, 3):
        message = f"--ordering is {show(text)}. Give BETTER,WORSE or BETTER,WORSE,RELIABILITY."
        raise InputError("invalid_value", message, "orderings")
    return {"better": parts[0], "worse": parts[1], "reliability": _value((*parts, "1")[2])}
