"""`serve`, `worker`, `migrate` and `keys`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stackweights.cli.console import note, print_json, print_table, say
from stackweights.cli.corpus import opened_database
from stackweights.cli.options import JsonOption

if TYPE_CHECKING:
    from stackweights.service.storage.keys import ApiKey


def register(app: typer.Typer) -> None:
    keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
    keys.command("create")(create_key)
    keys.command("list")(list_keys)
    keys.command("revoke")(revoke_key)
    app.command()(serve)
    app.command()(worker)
    app.add_typer(keys, name="keys")
    app.command()(migrate)


def serve(
    host: Annotated[
        str | None,
        typer.Option(metavar="H", help="Default 127.0.0.1. Any other address needs API keys."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="P", min=0, max=65535, help="Default 8000; 0 picks a free one."),
    ] = None,
) -> None:
    """Run the HTTP service, after migrating and seeding its database."""
    with _without_collecting():
        from stackweights.service.api import server
        from stackweights.service.settings import load_settings

    server.serve(load_settings(host=host, port=port))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """What imports make lives for ever, and searching it for garbage takes a tenth of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def worker() -> None:
    """Run queued jobs from Postgres. Start as many as you need."""
    from stackweights.service.jobs.worker import run_worker
    from stackweights.service.settings import load_settings

    run_worker(load_settings())


def migrate() -> None:
    """Bring the database to this release's schema, and seed it."""
    from stackweights.service.storage.schema import current_revision

    with opened_database() as database, database.read() as connection:
        say(f"{database} is at revision {current_revision(connection)}.")


def create_key(
    name: Annotated[str, typer.Argument(help="Who or what will use the key.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(
            help="read, fit, promote or corpus; repeat, or use commas. Default: read,fit."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from stackweights.service.storage import keys

    scopes = [part.strip().lower() for given in scope or ["read,fit"] for part in given.split(",")]
    with opened_database() as database:
        key, secret = keys.create_key(database, name, scopes)
    if as_json:
        print_json({**_describe(key), "key": secret})
    else:
        note(f"Key {key.id} may {', '.join(key.scopes)}. Store it now: it is not shown again.")
        say(secret)


def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, revoked ones included."""
    from stackweights.service.storage import keys

    with opened_database() as database:
        records = [_describe(key) for key in keys.list_keys(database)]
    if as_json:
        print_json(records)
        return
    rows = (
        (
            key["id"],
            key["name"],
            ",".join(key["scopes"]),
            key["created_at"],
            key["revoked_at"] or "",
        )
        for key in records
    )
    print_table(("id", "name", "scopes", "created", "revoked"), rows)


def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")],
) -> None:
    """Revoke a key. Every server refuses it from the next request on."""
    from stackweights.service.storage import keys

    with opened_database() as database:
        key = keys.revoke_key(database, key_id)
    say(f"Key {key.id} ({key.name}) is revoked.")


def _describe(key: "ApiKey") -> dict[str, Any]:
    times = {"created_at": key.created_at, "revoked_at": key.revoked_at}
    written = {name: time and time.isoformat(timespec="seconds") for name, time in times.items()}
    return {"id": key.id, "name": key.name, "scopes": list(key.scopes), **written}
