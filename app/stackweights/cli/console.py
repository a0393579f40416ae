"""What commands print and write. Results go to standard output, the rest to standard error."""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from stackweights.cli.wording import as_flag
from stackweights.core.errors import Notice

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"([-+]?[\d.,]+(e[-+]?\d+)?%?)?")


def say(text: str = "") -> None:
    """Print a line of the result."""
    _write(text, sys.stdout)


def note(text: str = "") -> None:
    """Print a line about the work, which a pipe should not receive."""
    _write(text, sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    # Names from users' files must not drive the terminal, nor stop one that cannot show them.
    text = _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def print_json(document: object) -> None:
    say(json.dumps(document, indent=2, allow_nan=False))


def print_warnings(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        note(f"Warning: {warning.worded(as_flag)}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], write: Callable[[str], None] = say
) -> None:
    """Print aligned columns, with numbers to the right. Nothing is cut or wrapped."""
    lines = [[" ".join(str(cell).splitlines()) for cell in row] for row in (header, *rows)]
    columns = [_align(column) for column in zip(*lines, strict=True)]
    for cells in zip(*columns, strict=True):
        write("  ".join(cells).rstrip())


def _align(cells: Sequence[str]) -> list[str]:
    widths = [_screen_width(cell) for cell in cells]
    widest = max(widths)
    gaps = [" " * (widest - width) for width in widths]
    if all(_NUMBER.fullmatch(cell) for cell in cells[1:]):
        return [gap + cell for gap, cell in zip(gaps, cells, strict=True)]
    return [cell + gap for gap, cell in zip(gaps, cells, strict=True)]


def _screen_width(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield `report(share, stage)`, which draws a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share, stage: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    stage_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage_column)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda share, stage: bar.update(task, completed=share, description=stage)
