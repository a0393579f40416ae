"""JSON documents on disk."""

import json
import os
import uuid
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from stackweights.core.errors import InputError, show


def write_document(path: str | PathLike[str], document: Mapping[str, Any]) -> None:
    text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    write_bytes(path, [text.encode()])


def write_bytes(path: str | PathLike[str], chunks: Iterable[bytes]) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device is written to, not replaced.
        with Path(path).open("wb") as file:
            file.writelines(chunks)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_document(path: str | PathLike[str]) -> Any:
    """Read JSON in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        line = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        message = f"{show(Path(path).name)} is not valid JSON{line}. Give a saved combiner or fit."
        raise InputError("invalid_json", message, "combiner") from None
