"""A combiner as a file that runs where Stackweights is not.

`formulas` writes each kind of combiner once, as a `graph` of array operations, and each target
only translates those operations.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from stackweights.combiner.combiner import Combiner
from stackweights.core.fields import Fields
from stackweights.exports.python import to_python
from stackweights.exports.sql import to_sql


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str
    write: Callable[[Combiner], bytes]


def _to_json(combiner: Combiner) -> bytes:
    return f"{json.dumps(combiner.to_dict(), indent=1, ensure_ascii=False)}\n".encode()


def _to_onnx(combiner: Combiner) -> bytes:
    from stackweights.exports.onnx import to_onnx

    return to_onnx(combiner)


FORMATS = {
    "json": Format(".json", "application/json", _to_json),
    "onnx": Format(".onnx", "application/octet-stream", _to_onnx),
    "python": Format(".py", "text/x-python", to_python),
    "sql": Format(".sql", "application/sql", to_sql),
}


def export_combiner(combiner: Combiner, format: str) -> bytes:
    """The file's content, in one of `FORMATS`."""
    chosen = Fields({"format": format}, "").choice("format", tuple(FORMATS), "json")
    return FORMATS[chosen].write(combiner)
