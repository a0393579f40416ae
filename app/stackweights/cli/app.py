"""The tree of commands."""

from typing import Annotated

import typer

from stackweights.cli import prior, registry, service
from stackweights.cli.console import say
from stackweights.cli.demo import demo
from stackweights.cli.evaluate import evaluate
from stackweights.cli.fit import fit, wait
from stackweights.cli.fit_flags import FitCommand
from stackweights.cli.predict import export, predict


def build_app() -> typer.Typer:
    # Plain help: laying it out with Rich would take longer than the rest of start-up.
    app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)
    app.callback(invoke_without_command=True)(_root)
    app.command()(demo)
    app.command(cls=FitCommand)(fit)
    for command in (predict, evaluate, export, wait):
        app.command()(command)
    registry.register(app)
    service.register(app)
    prior.register(app)
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the release.")] = False,
) -> None:
    """Find the best way to combine models, with an honest estimate of the gain."""
    if version:
        from importlib import metadata

        say(metadata.version("stackweights"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
