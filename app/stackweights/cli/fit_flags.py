"""A flag for each of `FitOptions`, added when `fit` is called, since that takes pydantic."""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand
from typer.main import get_command

if TYPE_CHECKING:
    from stackweights.fitting.options import Flag

OPTION_FLAGS = "stackweights.option_flags"  # the key of their values in the context's `meta`
_TYPES = {"integer": int, "number": float, "pairs": list[str], "repeated": list[str]}


class FitCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        own = super().get_params(ctx)
        return [*own[:1], *_option_params(), *own[1:]]

    def invoke(self, ctx: Any) -> Any:
        ctx.meta[OPTION_FLAGS] = {one.name: ctx.params.pop(one.name) for one in _option_params()}
        return super().invoke(ctx)


@cache
def option_flags() -> dict[str, "Flag"]:
    """By field, each with its name filled in."""
    from stackweights.fitting.options import FitOptions, Flag, FromFiles

    flags = {}
    for name, field in FitOptions.model_fields.items():
        if FromFiles not in field.metadata:
            flag = next((mark for mark in field.metadata if isinstance(mark, Flag)), Flag())
            flags[name] = Flag(flag.metavar, flag.form, flag.name or f"--{name.replace('_', '-')}")
    return flags


@cache
def _option_params() -> list[Any]:
    def command() -> None:
        """Only its signature is read."""

    parameters = list(_parameters())
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(command)
    return list(get_command(app).params)


def _parameters() -> Iterator[inspect.Parameter]:
    from stackweights.core.validation import Switch
    from stackweights.fitting.options import FitOptions

    for name, flag in option_flags().items():
        field, spelled = FitOptions.model_fields[name], str(flag.name)
        kind: Any = _TYPES.get(flag.form, str)
        help = str(field.description).replace("`", "")
        if field.annotation in (bool, Switch | None):
            kind, option = bool, typer.Option(f"{spelled}/--no-{spelled[2:]}", help=help)
        else:
            help += " May be repeated." * (kind == list[str])
            option = typer.Option(spelled, metavar=flag.metavar, help=help)
        annotation = Annotated[kind | None, option]
        yield inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )
