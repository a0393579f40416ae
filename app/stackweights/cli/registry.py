"""`combiners` and `aliases`: what a service stores, and which of it is in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stackweights.cli.console import note, print_json, print_table, say
from stackweights.cli.corpus import opened_database
from stackweights.cli.options import ApiKeyOption, JsonOption, UrlOption
from stackweights.core.documents import read_document
from stackweights.core.references import versioned

if TYPE_CHECKING:
    from stackweights.cli.local_registry import LocalRegistry
    from stackweights.client import Client
    from stackweights.client.resources import Record

_WHERE = "They use the service at --url, or else the database at STACKWEIGHTS_DATABASE_URL."

combiners = typer.Typer(help=f"List, upload and delete combiners. {_WHERE}", no_args_is_help=True)
aliases = typer.Typer(help=f"Promote a combiner, or roll back. {_WHERE}", no_args_is_help=True)

_Combiner = Annotated[
    str, typer.Argument(metavar="COMBINER", help="An id, or a reference such as churn@7.")
]
_Alias = Annotated[str, typer.Argument(metavar="ALIAS", help="Such as churn@production.")]
_Name = Annotated[str | None, typer.Option("--name", metavar="NAME", help="Only this name.")]
_Expected = Annotated[
    str | None, typer.Option(metavar="COMBINER", help="Fail unless the alias still points here.")
]


def register(app: typer.Typer) -> None:
    app.add_typer(combiners, name="combiners")
    app.add_typer(aliases, name="aliases")


@contextmanager
def opened_registry(url: str | None, api_key: str | None) -> Iterator["Client | LocalRegistry"]:
    if url is not None:
        from stackweights.client import Client

        with Client(url, api_key) as client:
            yield client
        return
    from stackweights.cli.local_registry import LocalRegistry

    with opened_database() as database:
        yield LocalRegistry(database)


@combiners.command("list")
def list_combiners(
    name: _Name = None,
    search: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Of a name, alias, id, method or problem.")
    ] = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """List the stored combiners, newest first."""
    with opened_registry(url, api_key) as registry:
        items = registry.combiners.list(name=name, search=search)
    if as_json:
        print_json({"items": items, "total": len(items)})
        return
    rows = (
        (
            versioned(item["name"], item["version"]) or item["id"],
            ", ".join(item["aliases"]),
            item["method"],
            item["metric"] or "",
            "" if item["score"] is None else f"{item['score']:.4g}",
            item["verdict"],
            _to_seconds(item["created_at"]),
        )
        for item in items
    )
    print_table(("combiner", "aliases", "method", "metric", "score", "verdict", "created"), rows)


@combiners.command("show")
def show_combiner(
    combiner: _Combiner,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Print the summary of its fit or, with --json, the whole answer."""
    with opened_registry(url, api_key) as registry:
        result = registry.combiners.get(combiner)
    if as_json:
        print_json(result.to_dict())
    else:
        say(repr(result))


@combiners.command("upload")
def upload_combiner(
    file: Annotated[Path, typer.Argument(help="A saved combiner, or a fit's whole answer.")],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Make it this name's next version.")
    ] = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Store a combiner that was fitted elsewhere, and print its reference."""
    from stackweights.core.fields import Fields

    document = dict(Fields(read_document(file), "combiner").values)
    with opened_registry(url, api_key) as registry:
        stored = registry.combiners.upload(document, name)
    if as_json:
        print_json(stored)
    else:
        say(versioned(stored["name"], stored["version"]) or stored["id"])


@combiners.command("delete")
def delete_combiner(
    combiner: _Combiner, url: UrlOption = None, api_key: ApiKeyOption = None
) -> None:
    """Delete a combiner that no alias points to."""
    with opened_registry(url, api_key) as registry:
        registry.combiners.delete(combiner)
    note(f"Deleted {combiner}.")


@aliases.command("list")
def list_aliases(
    name: _Name = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """List the aliases, and where each points."""
    with opened_registry(url, api_key) as registry:
        items = registry.aliases.list(name=name)
    if as_json:
        print_json({"items": items, "total": len(items)})
        return
    rows = ((item["alias"], *_cells_of(item["history"][-1])[1:]) for item in items)
    print_table(("alias", "combiner", "since", "key"), rows)


@aliases.command("show")
def show_alias(
    alias: _Alias, as_json: JsonOption = False, url: UrlOption = None, api_key: ApiKeyOption = None
) -> None:
    """Print every move of an alias. The last is where it points."""
    with opened_registry(url, api_key) as registry:
        found = registry.aliases.get(alias)
    if as_json:
        print_json(found)
    else:
        print_table(("action", "combiner", "time", "key"), map(_cells_of, found["history"]))


@aliases.command("set")
def set_alias(
    alias: _Alias,
    combiner: _Combiner,
    expected: _Expected = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Create an alias, or move it to another combiner."""
    with opened_registry(url, api_key) as registry:
        _print_move(registry.aliases.set(alias, combiner, expected=expected), as_json)


@aliases.command("rollback")
def roll_back(
    alias: _Alias,
    expected: _Expected = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Move an alias back to the combiner before; again, to the one before that."""
    with opened_registry(url, api_key) as registry:
        _print_move(registry.aliases.rollback(alias, expected=expected), as_json)


@aliases.command("delete")
def delete_alias(alias: _Alias, url: UrlOption = None, api_key: ApiKeyOption = None) -> None:
    """Delete an alias. Its combiner stays."""
    with opened_registry(url, api_key) as registry:
        registry.aliases.delete(alias)
    note(f"Deleted the alias {alias}.")


def _print_move(alias: "Record", as_json: bool) -> None:
    if as_json:
        print_json(alias)
    else:
        say(f"{alias['alias']} points to {alias['reference'] or alias['combiner']}.")


def _cells_of(move: "Record") -> tuple[str, str, str, str]:
    target = move["reference"] or move["combiner"] or ""
    return move["action"], target, _to_seconds(move["time"]), move["key_name"] or ""


def _to_seconds(time: str) -> str:
    return f"{time[:19]}Z"
