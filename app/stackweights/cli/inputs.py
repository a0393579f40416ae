"""The files that a command reads and writes, and what it tells the user about them."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from stackweights.cli.console import print_table
from stackweights.cli.registry import opened_registry
from stackweights.cli.wording import as_flag
from stackweights.core.errors import InputError, show, word
from stackweights.core.references import Reference

if TYPE_CHECKING:
    from stackweights.combiner.combiner import Combiner
    from stackweights.files import FileInput, Role, Source

_MOST_LISTED = 6


def to_source(argument: str) -> "Source":
    """`FILE` or `NAME=FILE`. Either may hold a `=`, so the files that exist decide."""
    if argument == "-":
        return "standard input", sys.stdin.buffer.read()
    cuts = [i for i, character in enumerate(argument) if character == "=" and i]
    if not cuts or Path(argument).exists():
        return Path(argument)
    # A shell leaves the `~` of `rf=~/oof.csv` as it is.
    rests = {cut: argument[cut + 1 :] for cut in cuts}
    paths = {cut: Path(s).expanduser() if s[:2] == "~/" else Path(s) for cut, s in rests.items()}
    cut = next((cut for cut in cuts if paths[cut].exists()), cuts[-1])
    if re.search(r"[/\\]", argument[:cut]):
        if paths[cut].exists():
            message = f"The name {show(argument[:cut])} has a slash. Name the model without one."
            raise InputError("invalid_value", message, "files")
        return Path(argument)
    shown = str(paths[cut])
    return f"{argument[:cut]}={'./' * ('=' in shown)}{shown}", paths[cut]


def file_options(parameters: Mapping[str, object]) -> dict[str, object]:
    """Those of a command's parameters that say how to read its files."""
    from stackweights.files import FILE_OPTIONS

    return {name: parameters[name] for name in FILE_OPTIONS if parameters.get(name)}


def is_stored(name: str) -> bool:
    """Whether this is no file, but a reference or an id."""
    is_file = Path(name).exists() or Path(name.partition("=")[2]).is_file()
    return not is_file and bool(Reference.parse(name) or re.fullmatch("[0-9a-f]{32}", name))


def load_combiner(name: str, url: str | None, api_key: str | None) -> "Combiner":
    """From a file, or else from the service at `url` or the local database."""
    from stackweights.combiner.combiner import Combiner

    if Path(name).exists() or (url is None and (name.endswith(".json") or not is_stored(name))):
        return Combiner.load(name)
    with opened_registry(url, api_key) as registry:
        return registry.combiners.get(name).combiner


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence["Source"] = ()) -> None:
    """Refuse before the work what would fail after it, or would destroy an input."""
    paths = [source[1] if isinstance(source, tuple) else source for source in inputs]
    taken = {path.resolve() for path in paths if isinstance(path, Path) and path.is_file()}
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        elif path.resolve() in taken:
            problem = "is also an input or another output"
        else:
            taken.add(path.resolve())
            continue
        raise InputError("invalid_output", f"{show(str(path))} {problem}. Name another file.")


def print_roles(found: "FileInput", write: Callable[[str], None]) -> None:
    """Each file's columns, with a line for each model."""
    for file, roles in groupby(found.roles, key=lambda role: role.file):
        runs = groupby(roles, key=lambda role: (role.role, role.model, role.reason))
        rows = [_describe(list(run)) for _, run in runs]
        write(f"{file} ({found.forms[file]})")
        print_table(rows[0], rows[1:], lambda line: write(f"  {line}"))
    write("")


def _describe(roles: Sequence["Role"]) -> list[str]:
    first = roles[0]
    model = "each row's model" if first.model is None else f"model {first.model}"
    classes = [str(role.label) for role in roles if role.label is not None]
    is_level = isinstance(first.label, float) and 0 < first.label < 1
    noun = (("class", "classes"), ("level", "levels"))[is_level][len(classes) > 1]
    if first.role == "vote":
        meaning = f"{model}, predicted labels"
    elif first.role == "score":
        meaning = f"{model}, {noun} {_listed(classes)}" if classes else model
    else:
        meaning = f"{first.role} ({word(first.reason, as_flag)})" if first.reason else first.role
    return [_listed([role.column or "(unnamed)" for role in roles]), meaning]


def _listed(names: Sequence[str]) -> str:
    if len(names) <= _MOST_LISTED:
        return ", ".join(names)
    return f"{', '.join(names[:3])}, ..., {names[-1]} ({len(names)})"
