"""What an operation is given, and how its answer is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

_ENCODER = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())


@dataclass(frozen=True)
class Submission:
    """A request's fields, unchecked. With `files` of scores, some fields say how to read them."""

    fields: Mapping[str, Any]
    files: Sequence[tuple[str, bytes]] = ()

    def without(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name not in names}


def to_json(document: object) -> bytes:
    return _ENCODER.encode(document)
