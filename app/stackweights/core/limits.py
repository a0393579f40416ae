"""Size limits, checked before the memory is taken."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from stackweights.core.errors import InputError, LimitError, show

_UNITS = {
    "request_bytes": "bytes in the request",
    "cells": "scores (rows × models × classes)",
    "free_weights": "free weights",
    "unpacked_bytes": "bytes once unpacked",
    "json_depth": "levels of nesting",
    "models": "models",
    "classes": "classes",
}


@dataclass(frozen=True)
class Limits:
    """Upper bounds on one request. Each is also the setting `STACKWEIGHTS_MAX_<NAME>`."""

    request_bytes: int = 1024**3
    cells: int = 250_000_000
    free_weights: int = 100_000
    unpacked_bytes: int = 2 * 1024**3
    json_depth: int = 32
    models: int = 5_000
    classes: int = 2_000

    @classmethod
    def from_environment(cls, names: Iterable[str] = _UNITS) -> "Limits":
        """The limits that the library and the command line keep to."""
        given = {}
        for name in names:
            variable = f"STACKWEIGHTS_MAX_{name.upper()}"
            if text := os.environ.get(variable, "").strip():
                try:
                    given[name] = int(float(text))
                except (ValueError, OverflowError):
                    message = f"{variable} is {show(text)}. Set it to a whole number."
                    raise InputError("invalid_setting", message, variable) from None
        return cls(**given)

    def check(self, name: str, amount: int, field: str | None = None, advice: str = "") -> None:
        """Refuse `amount` if it is past the limit called `name`."""
        limit: int = getattr(self, name)
        if amount > limit:
            raise LimitError(
                f"too_many_{name}" if name != "json_depth" else "too_deeply_nested",
                f"{amount:,} {_UNITS[name]} is past the limit of {limit:,} "
                f"(STACKWEIGHTS_MAX_{name.upper()}). {advice or 'Send less, or raise the limit.'}",
                field,
            )
