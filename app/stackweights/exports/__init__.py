"""A combiner as a file that runs where Stackweights is not.

Each formula writes itself once, as a graph of array operations, and each target only translates
those operations.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path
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


def export_combiner(combiner: Exportable, format: str, missing: str | None = None) -> bytes:
    """The file's content, in one of `FORMATS`. `missing` overrides the fit's, but not for JSON."""
    fields = Fields({"format": format, "missing": missing}, "")
    chosen, recipe = fields.choice("format", tuple(FORMATS), "json"), combiner._recipe
    if "missing" in fields:
        recipe = recipe.skipping(fields.choice("missing", ("error", "skip"), None) == "skip")
    if chosen == "json":
        text = json.dumps(combiner.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
        return f"{text}\n".encode()
    write = getattr(import_module(f"{__name__}.{chosen}"), f"to_{chosen}")
    return bytes(write(recipe))


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's ending names, and JSON for any other."""
    suffix = Path(path).suffix.lower()
    return next((name for name, format in FORMATS.items() if format.suffix == suffix), "json")
