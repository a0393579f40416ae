"""From a request's `method` to a `Method`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import import_module

from stackweights.core.errors import show_all
from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.methods.method import Method, MethodEntry, Shape


@dataclass(frozen=True)
class ChosenMethod:
    name: str
    entry: MethodEntry
    method: Method

    @property
    def needs_all_models(self) -> bool:
        """A user's tying refers to every model by position, so none can be left out."""
        return bool(getattr(self.method, "needs_all_models", False))


def read_method(
    request: Fields,
    offered: Mapping[str, MethodEntry],
    known: Collection[str],
    shape: Shape,
    limits: Limits,
) -> ChosenMethod:
    """A name, or an object with `name` and options. `known` has other problems' methods too."""
    fields, key, options = request, "method", {}
    if isinstance(single(request.values.get("method")), Mapping):
        fields, key = request.nested("method"), "name"
        fields.require("name")
        options = {key: value for key, value in fields.values.items() if key != "name"}
    name = fields.choice(key, known, "auto")
    if name not in offered:
        fields.refuse(key, f"It does not suit this problem. Use {show_all(offered, most=24)}.")
    module = import_module(f"stackweights.methods.{offered[name].module}")
    return ChosenMethod(name, offered[name], module.parse(name, options, shape, limits))
