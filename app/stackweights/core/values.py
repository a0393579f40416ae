"""Python values from numpy's and R's. It imports nothing, so that the commands start quickly."""

from collections.abc import Collection, Mapping
from typing import Any


def single(value: Any) -> Any:
    """Unwrap a one-element list, which is how R writes a single value, or a numpy scalar."""
    if _is_numpy(value) and value.size == 1:
        return value.item()
    if isinstance(value, list | tuple) and len(value) == 1:
        return _unwrapped(value[0])
    return value


def as_list(value: Any) -> list[Any]:
    """A list of Python values from any sequence, or from R's unboxed single value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "to_list"):
        value = value.to_list()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Collection):
        return [value]
    return [_unwrapped(item) for item in value]


def _is_numpy(value: Any) -> bool:
    return hasattr(value, "__array_interface__") and hasattr(value, "item")


def _unwrapped(value: Any) -> Any:
    return value.item() if _is_numpy(value) and value.ndim == 0 else value
