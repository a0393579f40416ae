"""A combiner as a file that runs where Stackweights is not.

Each formula writes itself once, as a graph of array operations, and each target only translates
those operations.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from stackweights.core.fields import Fields
from stackweights.formulas.recipe import Recipe


class Exportable(Protocol):
    @property
    def _recipe(self) -> Recipe: ...
    def to_dict(self) -> Mapping[str, object]: ...


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str


FORMATS = {
    "json": Format(".json", "application/json"),
    "onnx": Format(".onnx", "application/octet-stream"),
    "python": Format(".py", "text/x-python"),
    "sql": Format(".sql", "application/sql"),
}


def export_combiner(combiner: Exportable, format: str) -> bytes:
    """The file's content, in one of `FORMATS`."""
    chosen = Fields({"format": format}, "").choice("format", tuple(FORMATS), "json")
    if chosen == "json":
        return f"{json.dumps(combiner.to_dict(), indent=1, ensure_ascii=False)}\n".encode()
    write = getattr(import_module(f"{__name__}.{chosen}"), f"to_{chosen}")
    return bytes(write(combiner._recipe))
