"""Long JSON arrays of numbers as numpy arrays, with few rows at a time as Python objects."""

import contextlib
import math
import operator
import re
import struct
from functools import lru_cache, reduce
from typing import Annotated, Any

import msgspec
import numpy as np

from stackweights.core.dataset import Floats

# A batch this small stays in the processor's cache, and is gone before the collector runs.
_BATCH_BYTES = 8 * 1024
_MOST_AXES = 3
_NESTED = re.compile(rb"\[\s*\[")
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


def decode_array(text: memoryview) -> Floats | None:
    """The array that JSON spells, with NaN for null; None unless it is a block of numbers."""
    with contextlib.suppress(msgspec.DecodeError):
        if not _NESTED.match(text):
            numbers = _rows_decoder(()).decode(text)
            _copy(numbers, array := np.empty(len(numbers)))
            return array if numbers else None
        rows = _ITEMS.decode(text)
        shape = _shape_of(rows)
        # A long first row can promise more numbers than the text has room for.
        if len(shape) <= _MOST_AXES and 0 < math.prod(shape) < len(text):
            array = np.empty(shape)
            _fill(array, rows)
            return array
    return None


def _shape_of(rows: list[msgspec.Raw]) -> tuple[int, ...]:
    """As the first list on each level proposes it."""
    shape = [len(rows)]
    while rows and memoryview(rows[0])[0] == ord("[") and len(shape) <= _MOST_AXES:
        rows = _ITEMS.decode(rows[0])
        shape.append(len(rows))
    return tuple(shape)


def _fill(array: Floats, rows: list[msgspec.Raw]) -> None:
    if len(rows) != len(array):
        raise msgspec.ValidationError("The lists differ in length.")
    step = max(1, _BATCH_BYTES // len(rows[0]))
    decoder = _rows_decoder(array.shape[1:])
    for start in range(0, len(rows), step):
        if array.ndim > 1 and len(rows[start]) > 64 * _BATCH_BYTES and step == 1:
            _fill(array[start], _ITEMS.decode(rows[start]))
            continue
        values = decoder.decode(b"[%b]" % b",".join(rows[start : start + step]))
        for _ in array.shape[1:]:
            values = reduce(operator.iadd, values, [])
        _copy(values, array[start : start + step].reshape(-1))


@lru_cache(maxsize=16)
def _rows_decoder(shape: tuple[int, ...]) -> msgspec.json.Decoder[list[Any]]:
    """Reads a list of rows, and refuses any that has another shape."""
    row: Any = float | None
    for length in reversed(shape):
        row = Annotated[list[row], msgspec.Meta(min_length=length, max_length=length)]
    return msgspec.json.Decoder(list[row])


def _copy(numbers: list[float | None], target: Floats) -> None:
    try:
        # Several times quicker than numpy's conversion, but it has no NaN for None.
        struct.pack_into(f"{len(numbers)}d", target.data, 0, *numbers)
    except struct.error:
        target[:] = np.array(numbers, dtype=np.float64)
