"""The methods by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.methods.method import Method, Shape
from stackweights.methods.rules import FIXED_RULES

# The module with each method's `parse`. It is imported on first use, since some load SciPy.
_MODULES = {
    "auto": "auto",
    **dict.fromkeys(("linear", "type1", "type2", "type3"), "linear"),
    **dict.fromkeys(("ensemsp", "lpboost"), "ensemsp"),
    "greedy": "greedy",
    **dict.fromkeys(("best_single", "weighted_vote", *FIXED_RULES), "rules"),
}
METHOD_NAMES = tuple(_MODULES)


@dataclass(frozen=True)
class ChosenMethod:
    name: str
    method: Method

    @property
    def is_from_papers(self) -> bool:
        return _MODULES[self.name] in ("linear", "ensemsp")

    @property
    def needs_all_models(self) -> bool:
        """A user's tying refers to every model by position, so none can be left out."""
        return bool(getattr(self.method, "needs_all_models", False))


def read_method(request: Fields, shape: Shape, limits: Limits) -> ChosenMethod:
    """The request's `method`: a name, or an object with `name` and options."""
    options: dict[str, Any] = {}
    if isinstance(single(request.values.get("method")), Mapping):
        fields = request.nested("method")
        fields.require("name")
        name = fields.choice("name", METHOD_NAMES, "auto")
        options = {key: value for key, value in fields.values.items() if key != "name"}
    else:
        name = request.choice("method", METHOD_NAMES, "auto")
    module = import_module(f"stackweights.methods.{_MODULES[name]}")
    return ChosenMethod(name, module.parse(name, options, shape, limits))
