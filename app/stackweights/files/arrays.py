"""NumPy's .npy and .npz. Nothing is unpickled, and no header is believed before it is checked."""

import io
import json
import math
import sys
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from stackweights.core.errors import InputError, show
from stackweights.core.limits import Limits
from stackweights.files.roles import RequestFields
from stackweights.files.sources import Content, damage_reported, open_archive, show_file

_LONGEST_HEADER = 10_000
_MODEL_PREFIX = "scores/"


def read_npz(data: bytes | Path, limits: Limits) -> RequestFields:
    """A request's fields: the arrays by name, and the JSON text of the array `options`.

    Arrays named `scores/<model>` become scores by model name.
    """
    content = Content(data.name if isinstance(data, Path) else "request.npz", data)
    if content.read(2) != b"PK":
        raise content.error("invalid_npz", "is not an .npz file. Write it with numpy.savez.")
    return request_fields(read_arrays(content, limits), limits)


def request_fields(arrays: dict[str, NDArray[Any]], limits: Limits) -> RequestFields:
    fields: RequestFields = {}
    by_model = {}
    for name, array in arrays.items():
        if name.startswith(_MODEL_PREFIX):
            by_model[name.removeprefix(_MODEL_PREFIX)] = array
        elif name != "options":
            fields[name] = array.item() if array.ndim == 0 else array
    options = _read_options(arrays["options"], limits) if "options" in arrays else {}
    for name, value in (*options.items(), *([("scores", by_model)] if by_model else [])):
        if name in fields and value is not None:
            message = f"The .npz file gives {show(name)} twice. Give it once."
            raise InputError("repeated_field", message, "options")
        fields.setdefault(name, value)
    return fields


def _read_options(array: NDArray[Any], limits: Limits) -> RequestFields:
    limits.check("request_bytes", array.nbytes, "options")
    try:
        options = json.loads(array.tobytes() if array.dtype == np.uint8 else array.item())
    except RecursionError:
        limits.check("json_depth", sys.getrecursionlimit(), "options")
        options = None
    except (ValueError, TypeError):
        options = None
    if not isinstance(options, dict):
        message = "The array 'options' must be one JSON object as text: use json.dumps(fields)."
        raise InputError("invalid_json", message, "options")
    depth = 0
    level: list[Any] = [options]
    while level:
        depth += 1
        limits.check("json_depth", depth, "options")
        children = (part.values() if isinstance(part, dict) else part for part in level)
        level = [child for part in children for child in part if isinstance(child, dict | list)]
    return options


def read_arrays(content: Content, limits: Limits, spent: int = 0) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz, in the file's order."""
    arrays: dict[str, NDArray[Any]] = {}
    with open_archive(content, limits, spent) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            subject = f"Array {show(name)} in {show_file(content.name)}"
            if name in arrays:
                raise InputError("repeated_field", f"{subject} is there twice. Keep one.", "files")
            with archive.open(member) as stream:
                arrays[name] = _read_array(stream, member.file_size, subject, limits)
    return arrays


def read_npy(content: Content, limits: Limits) -> NDArray[Any]:
    with damage_reported(content), content.open() as stream:
        return _read_array(stream, content.size, show_file(content.name), limits)


def _read_array(stream: IO[bytes], size: int, subject: str, limits: Limits) -> NDArray[Any]:
    shape, dtype, start = _read_header(stream, subject)
    if dtype.hasobject:
        fix = "Save it with .astype(str) or .astype(float)."
        message = f"{subject} holds Python objects, which are never unpickled. {fix}"
        raise InputError("pickled_array", message, "files")
    if dtype.kind not in "biufUSM" or dtype.itemsize == 0:
        message = f"{subject} has the type {show(str(dtype))}. Save plain numbers or text."
        raise InputError("invalid_array", message, "files")
    is_plausible = len(shape) <= 8 and all(0 <= length < 2**40 for length in shape)
    if not is_plausible or math.prod(shape) * dtype.itemsize != size - start:
        raise InputError(
            "damaged_file",
            f"{subject} has {size - start:,} bytes of data, which do not fit the shape in its "
            "header. Save it again, with one array in each .npy file.",
            "files",
        )
    limits.check("cells", math.prod(max(length, 1) for length in shape), "files")
    stream.seek(0)
    with warnings.catch_warnings(action="ignore"):
        values = npy_format.read_array(stream, allow_pickle=False)
    return _checked_text(values.astype(dtype.newbyteorder("="), copy=False), subject)


def _read_header(stream: IO[bytes], subject: str) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, the type and where the data starts: numpy allocates whatever a header declares."""
    head = io.BytesIO(stream.read(_LONGEST_HEADER))
    try:
        with warnings.catch_warnings(action="ignore"):
            if npy_format.read_magic(head) == (1, 0):
                shape, _, dtype = npy_format.read_array_header_1_0(head)
            else:
                shape, _, dtype = npy_format.read_array_header_2_0(head)
    except Exception:  # The header is Python source, and its parser fails in many ways.
        message = f"{subject} has no valid .npy header. Save it with numpy.save."
        raise InputError("damaged_file", message, "files") from None
    return shape, dtype, head.tell()


def _checked_text(values: NDArray[Any], subject: str) -> NDArray[Any]:
    """Text arrays as valid Unicode; other arrays as they are."""
    refusal = InputError("invalid_text", f"{subject} is not valid text. Save it again.", "files")
    if values.dtype.kind == "U" and values.size:
        points = values.ravel().view(np.uint32)
        if points.max() >= 0xD800 and ((points > 0x10FFFF) | (points >> 11 == 0x1B)).any():
            raise refusal
    if values.dtype.kind != "S":
        return values
    try:
        return np.strings.decode(values, "utf-8") if values.size else values.astype(str)
    except UnicodeDecodeError:
        raise refusal from None
