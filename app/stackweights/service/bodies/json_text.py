"""JSON bodies: msgspec reads the long blocks of numbers, and the standard library the rest."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any, TypeVar, cast

import msgspec

from stackweights.core.errors import InputError, LimitError, show
from stackweights.core.limits import Limits
from stackweights.service.bodies.json_arrays import decode_array

T = TypeVar("T")

# Everywhere else, integers must stay integers.
_ARRAY_FIELDS = ("scores", "features")
_WORTH_AN_ARRAY = 4096
# As a Python object, a value takes about ten times the memory that it does in an array.
_OBJECT_COST = 10
_ALWAYS_AFFORDABLE = 100_000


class _Name:
    """A key that equals no other, so that a repeated one is noticed rather than overwritten."""

    def __init__(self, text: str) -> None:
        self.text = text


_MEMBERS = msgspec.json.Decoder(dict[_Name, msgspec.Raw], dec_hook=lambda _, text: _Name(text))


def decode_json(data: bytes, limits: Limits) -> Any:
    """The value of a body. Long blocks of numbers in `scores` and `features` come as arrays."""
    if len(data) < min(_WORTH_AN_ARRAY, 2 * limits.cells):
        return _as_objects(data, limits, depth=0)
    # msgspec takes only strict JSON in UTF-8, and Python and Windows write NaN and UTF-16.
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {name: _field(name, text, limits) for name, text in _members(data).items()}
    limits.check("cells", data.count(b","))
    return _as_objects(data, limits, depth=0)


def _members(data: bytes | memoryview) -> dict[str, memoryview]:
    members = _MEMBERS.decode(data).items()
    return _without_repeats((name.text, memoryview(raw)) for name, raw in members)


def _field(name: str, text: memoryview, limits: Limits) -> Any:
    is_array = name in _ARRAY_FIELDS
    # A number and its comma take two bytes, so shorter text need not be counted.
    if len(text) > 2 * limits.cells:
        limits.check("cells", bytes(text).count(b",") + 1, name if is_array else None)
    return _as_arrays(text, limits, 1) if is_array else _as_objects(bytes(text), limits, 1)


def _as_arrays(text: memoryview, limits: Limits, depth: int) -> Any:
    """`depth` counts the levels around the value."""
    if len(text) >= _WORTH_AN_ARRAY:
        if text[0] == ord("{"):
            limits.check("json_depth", depth + 1)
            members = _members(text).items()
            return {name: _as_arrays(part, limits, depth + 1) for name, part in members}
        if (array := decode_array(text)) is not None:
            limits.check("json_depth", depth + array.ndim)
            return array
    return _as_objects(bytes(text), limits, depth)


def _as_objects(data: bytes, limits: Limits, depth: int) -> Any:
    most = max(limits.cells // _OBJECT_COST, _ALWAYS_AFFORDABLE)
    if len(data) > 2 * most and data.count(b",") > most:
        raise LimitError(
            "too_many_cells",
            f"JSON with NaN, text, records or ragged lists may hold {most:,} values, a tenth of "
            "STACKWEIGHTS_MAX_CELLS. Send lists of plain numbers, or an .npz file.",
        )
    most_levels = depth + data.count(b"[") + data.count(b"{")
    try:
        value = _loads(data)
    except RecursionError:
        limits.check("json_depth", most_levels)
        raise
    if most_levels > limits.json_depth:
        limits.check("json_depth", depth + _depth_of(value))
    return value


def _loads(data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        problem = f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}"
        if not error.doc.strip():
            problem = "is empty. Send a JSON object"
    except UnicodeError:
        problem = "is not text in UTF-8. Send JSON, an .npz file or a form"
    except ValueError:
        problem = "has a number with too many digits"
    raise InputError("invalid_json", f"The body {problem}.")


def _without_repeats(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    members: dict[str, T] = {}
    for name, value in pairs:
        if name in members:
            message = f"{show(name)} is repeated in one object. Give each field and model once."
            raise InputError("repeated_key", message)
        members[name] = value
    return members


def _depth_of(value: object) -> int:
    depth, level = 0, [value]
    while nested := [one for one in level if type(one) in (list, dict)]:
        depth, level = depth + 1, []
        for one in nested:
            level += one.values() if isinstance(one, dict) else cast("list[object]", one)
    return depth
