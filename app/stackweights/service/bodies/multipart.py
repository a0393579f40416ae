"""`multipart/form-data` bodies."""

from dataclasses import dataclass, field

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from stackweights.core.errors import InputError, LimitError, show
from stackweights.service.bodies.body import Body

_MOST_PARTS = 20_000


@dataclass
class Form:
    """`files` holds the part's name, the file's name and its content, in the order sent."""

    files: list[tuple[str, str, bytes]] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def read_form(body: Body) -> Form:
    """Split a body into files and text. Inputs that a browser sent empty are left out."""
    boundary = parse_options_header(body.content_type)[1].get(b"boundary")
    if not boundary:
        raise _invalid("Its Content-Type names no boundary")
    collector = _Collector()
    try:
        parser = collector.parser(boundary)
        for piece in body.pieces():
            parser.write(piece)
    except FormParserError:
        raise _invalid("Its parts do not match the boundary in its Content-Type") from None
    if not collector.has_ended:
        raise _invalid("It ends before its closing boundary")
    return collector.form


def _invalid(problem: str) -> InputError:
    advice = "Let the HTTP client build the form, as curl -F does."
    return InputError("invalid_multipart", f"The form cannot be read. {problem}. {advice}")


def _as_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


class _Collector:
    """Builds a form from the parser's events."""

    def __init__(self) -> None:
        self.form = Form()
        self.has_ended = False
        self._parts = 0
        self._header_name = self._header_value = self._disposition = b""
        self._content: list[bytes] = []

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_name,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_part_data": lambda data, start, end: self._content.append(data[start:end]),
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def _on_part_end(self) -> None:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            message = f"The form has more than {_MOST_PARTS:,} parts. Send one .npz file instead."
            raise LimitError("too_many_parts", message)
        options = parse_options_header(self._disposition)[1]
        content = b"".join(self._content)
        self._content, self._disposition = [], b""
        name = _as_text(options.get(b"name", b""))
        if filename := options.get(b"filename"):
            self.form.files.append((name, _as_text(filename), content))
        elif content:
            if name in self.form.values:
                message = f"The form has two parts named {show(name)}. Give it once."
                raise InputError("repeated_key", message)
            self.form.values[name] = _as_text(content)

    def _on_end(self) -> None:
        self.has_ended = True
