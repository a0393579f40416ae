"""`multipart/form-data` bodies, read by Starlette."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from starlette.datastructures import FormData, Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from stackweights.core.errors import InputError, LimitError, verbatim
from stackweights.service.bodies.body import Body

_MOST_PARTS = 20_000
# Starlette reads what is not UTF-8 as Latin-1, which has control codes for Windows' € and Š.
_AS_WINDOWS_WRITES = {code: bytes([code]).decode("cp1252", "replace") for code in range(128, 160)}


@dataclass
class Form:
    """In the order sent. `files` holds the part's name, the file's name and its content."""

    files: list[tuple[str, str, bytes]] = field(default_factory=list)
    values: list[tuple[str, str]] = field(default_factory=list)


class _Parser(MultiPartParser):
    """Starlette alone takes a form that was cut short for a whole one."""

    spool_max_size = 0  # Files stay in memory, where the readers want them.
    has_ended = False

    def on_end(self) -> None:
        self.has_ended = True


def read_form(body: Body) -> Form:
    """Split a body into files and text. Inputs that a browser sent empty are left out."""
    form = Form()
    for name, part in asyncio.run(_parse(body)).multi_items():
        if not isinstance(part, str):
            with part.file as file:
                content = file.read()
            if part.filename:
                form.files.append((_tidy(name), _tidy(part.filename), content))
                continue
            part = content.decode(errors="replace")
        if part:
            form.values.append((_tidy(name), _tidy(part)))
    return form


async def _parse(body: Body) -> FormData:
    async def pieces() -> AsyncGenerator[bytes]:
        for piece in body.pieces():
            yield piece

    headers = Headers({"content-type": body.content_type})
    most = {"max_files": _MOST_PARTS, "max_fields": _MOST_PARTS, "max_part_size": 2**63}
    parser = _Parser(headers, pieces(), **most)
    try:
        parts = await parser.parse()
    except MultiPartException as error:
        if error.message.startswith("Too many"):
            message = f"The form has more than {_MOST_PARTS:,} parts. Send one .npz file instead."
            raise LimitError("too_many_parts", message) from None
        raise _invalid(verbatim(error.message)) from None
    if not parser.has_ended:
        await parts.close()
        raise _invalid("It ends before its closing boundary.")
    return parts


def _tidy(text: str) -> str:
    return text.removeprefix("\ufeff").translate(_AS_WINDOWS_WRITES)


def _invalid(problem: str) -> InputError:
    advice = "Let the HTTP client build the form, as curl -F does."
    return InputError("invalid_multipart", f"The form cannot be read. {problem} {advice}")
