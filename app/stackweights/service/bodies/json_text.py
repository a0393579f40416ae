"""JSON bodies. msgspec does the work; the standard library reads what msgspec refuses."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from stackweights.core.errors import InputError, LimitError, show
from stackweights.core.limits import Limits
from stackweights.service.bodies.json_arrays import count_commas, decode_array

# Everywhere else, integers must stay integers.
_ARRAY_FIELDS = ("scores", "features")
_WORTH_AN_ARRAY = 4096
# As a Python object, a value takes about ten times the memory that it does in an array.
_OBJECT_COST = 10
_ALWAYS_AFFORDABLE = 100_000
_DEPTH_BLOCK = 1024**2
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = np.array([(c in b"[{") - (c in b"]}") for c in range(256)], dtype=np.int8)


class _Name:
    """A key that equals no other, so that a repeated one is noticed rather than overwritten."""

    def __init__(self, text: str) -> None:
        self.text = text


_MEMBERS = msgspec.json.Decoder(dict[_Name, msgspec.Raw], dec_hook=lambda _, text: _Name(text))


def decode_json(data: bytes, limits: Limits) -> Any:
    """The value of a body. Long blocks of numbers in `scores` and `features` come as arrays."""
    try:
        members = _members(data)
        return {name: _field(name, text, limits) for name, text in members.items()}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _decode_leniently(data, limits)


def _members(data: bytes | memoryview) -> dict[str, memoryview]:
    members = _MEMBERS.decode(data).items()
    return _without_repeats((name.text, memoryview(raw)) for name, raw in members)


def _field(name: str, text: memoryview, limits: Limits) -> Any:
    # A number and its comma take two bytes, so shorter text need not be counted.
    if len(text) > 2 * limits.cells:
        limits.check("cells", count_commas(text) + 1, name if name in _ARRAY_FIELDS else None)
    return _value(text, limits, depth=1, as_array=name in _ARRAY_FIELDS)


def _value(text: memoryview, limits: Limits, depth: int, as_array: bool) -> Any:
    """`depth` counts the levels around the value."""
    if as_array and len(text) >= _WORTH_AN_ARRAY:
        if text[0] == ord("{"):
            limits.check("json_depth", depth + 1)
            members = _members(text).items()
            return {name: _value(part, limits, depth + 1, as_array) for name, part in members}
        if (array := decode_array(text)) is not None:
            limits.check("json_depth", depth + array.ndim)
            return array
    _check_object_count(text, limits)
    data = bytes(text)
    _check_depth(data, limits, depth)
    return _loads(data) if b"{" in data else msgspec.json.decode(data)


def _decode_leniently(data: bytes, limits: Limits) -> Any:
    """Accept NaN, Infinity, a byte-order mark and UTF-16, so that the fit can name a bad score."""
    try:
        data = data.decode(json.detect_encoding(data)).encode()
    except UnicodeError:
        raise _invalid("is not text in UTF-8. Send JSON, an .npz file or a form") from None
    if not data.strip():
        raise _invalid("is empty. Send a JSON object")
    _check_depth(data, limits, 0)
    limits.check("cells", data.count(b","))
    _check_object_count(memoryview(data), limits)
    return _loads(data)


def _loads(data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise _invalid(f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}") from None
    except ValueError:
        raise _invalid("has a number with too many digits, or text that is not UTF-8") from None


def _invalid(problem: str) -> InputError:
    return InputError("invalid_json", f"The body {problem}.")


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            message = f"{show(name)} is repeated in one object. Give each field and model once."
            raise InputError("repeated_key", message)
        members[name] = value
    return members


def _check_object_count(text: memoryview, limits: Limits) -> None:
    most = max(limits.cells // _OBJECT_COST, _ALWAYS_AFFORDABLE)
    if len(text) > 2 * most and count_commas(text) > most:
        raise LimitError(
            "too_many_cells",
            f"JSON with NaN, text, records or ragged lists may hold {most:,} values, a tenth of "
            "STACKWEIGHTS_MAX_CELLS. Send lists of plain numbers, or an .npz file.",
        )


def _check_depth(data: bytes, limits: Limits, depth: int) -> None:
    """Measure the nesting without building anything; brackets inside strings do not count."""
    if depth + data.count(b"[") + data.count(b"{") <= limits.json_depth:
        return
    marks = np.frombuffer(_ESCAPE.sub(b"", data).translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    in_string = np.False_
    for start in range(0, len(marks), _DEPTH_BLOCK):
        block = marks[start : start + _DEPTH_BLOCK]
        quoted = np.logical_xor.accumulate(block == ord('"')) ^ in_string
        depths = depth + np.cumsum(_STEPS[block] * ~quoted)
        limits.check("json_depth", int(depths.max()))
        in_string, depth = quoted[-1], int(depths[-1])
