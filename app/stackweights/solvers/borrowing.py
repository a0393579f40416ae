"""The compiled form of `compiling.borrowed`. Importing this module registers it with Numba."""

from collections.abc import Callable
from typing import Any

from numba import carray, njit, types
from numba.extending import overload

from stackweights.solvers.compiling import borrowed


@njit("voidptr(voidptr)", forceinline=True)  # type: ignore[untyped-decorator]
def _address(pointer: Any) -> Any:
    """The signature turns an array's `ctypes` into the bare pointer that `carray` takes."""
    return pointer


@overload(borrowed, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _borrowed(value: Any) -> Callable[[Any], Any]:
    """`value` is a Numba type here, and a value of that type in the function returned."""
    if isinstance(value, types.BaseNamedTuple):
        rebuild = value.instance_class
        return lambda value: rebuild(*borrowed(value[:]))
    if isinstance(value, types.BaseTuple) and len(value):
        return lambda value: (borrowed(value[0]),) + borrowed(value[1:])  # noqa: RUF005
    if isinstance(value, types.Array) and value.layout == "C":
        return lambda value: carray(_address(value.ctypes), value.shape, value.dtype)
    return lambda value: value
