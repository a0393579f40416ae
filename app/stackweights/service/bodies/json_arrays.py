"""Large JSON arrays of numbers, decoded a block at a time straight into numpy."""

import math
import re
import struct
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 128 * 1024
_MOST_AXES = 3
_NUMBERS_AND_SPACE = b"0123456789+-.eEnul \t\r\n"
_COMMA = re.compile(b",")
_FLOATS = msgspec.json.Decoder(list[float | None])


def decode_array(text: memoryview) -> NDArray[np.float64] | None:
    """The array that valid JSON spells, with NaN for null; None unless it is a block of numbers.

    The brackets and commas alone prove the shape. The numbers are then read as flat lists, so no
    row ever becomes a Python object.
    """
    shape = _shape_of(b",".join(b.translate(None, _NUMBERS_AND_SPACE) for b in _blocks(text)))
    if shape is None:
        return None
    array = np.empty(math.prod(shape))
    filled = 0
    for block in _blocks(text):
        try:
            numbers = _FLOATS.decode(b"[%b]" % block.replace(b"[", b" ").replace(b"]", b" "))
        except msgspec.DecodeError:
            return None
        _copy(numbers, array[filled : filled + len(numbers)])
        filled += len(numbers)
    # An empty list has the brackets of a list of one, so only the count tells them apart.
    return array.reshape(shape) if filled == array.size else None


def count_commas(text: memoryview) -> int:
    starts = range(0, len(text), _BLOCK_BYTES)
    return sum(bytes(text[start : start + _BLOCK_BYTES]).count(b",") for start in starts)


def _blocks(text: memoryview) -> Iterator[bytes]:
    """Cut the text at commas, which are dropped."""
    start = 0
    while start < len(text):
        comma = _COMMA.search(text, start + _BLOCK_BYTES)
        end = comma.start() if comma else len(text)
        yield bytes(text[start:end])
        start = end + 1


def _shape_of(skeleton: bytes) -> tuple[int, ...] | None:
    """`[[,,],[,,]]` is (2, 3). The first list on each level proposes a width that all must have."""
    head = skeleton[: _MOST_AXES + 1]
    axes = len(head) - len(head.lstrip(b"["))
    if not 1 <= axes <= _MOST_AXES:
        return None
    shape: tuple[int, ...] = ()
    expected = b""
    for level in range(1, axes + 1):
        length = skeleton.find(b"]" * level) + level - (axes - level)
        width = (length - 1) // (len(expected) + 1)
        expected = b"[%b%b]" % ((expected + b",") * (width - 1), expected)
        shape = (width, *shape)
    return shape if skeleton == expected and min(shape) > 0 else None


def _copy(numbers: list[float | None], target: NDArray[np.float64]) -> None:
    try:
        # Several times quicker than numpy's conversion, but it has no NaN for None.
        struct.pack_into(f"{len(numbers)}d", target.data, 0, *numbers)
    except struct.error:
        target[:] = np.array(numbers, dtype=np.float64)
