"""The `stackweights` command. Commands import what they need when they run, so help is quick."""

import os
from collections.abc import Sequence

import typer

from stackweights.cli.app import build_app
from stackweights.cli.console import note
from stackweights.cli.wording import as_flag
from stackweights.core.errors import StackweightsError

_FAILED = 1
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Every failure becomes a line or two."""
    try:
        status = build_app()(arguments, prog_name="stackweights", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("STACKWEIGHTS_TRACEBACK"):
            raise
        _explain(error)
        return getattr(error, "exit_code", _FAILED)
    return status if isinstance(status, int) else 0


def _explain(error: Exception) -> None:
    context = getattr(error, "ctx", None)
    if context is None:
        note(f"Error: {_describe(error)}")
    elif type(error).__name__ == "NoArgsIsHelpError":
        note(context.get_help())
    else:
        note(f"Error: {_describe(error)}\nSee '{context.command_path} --help'.")


def _describe(error: Exception) -> str:
    if isinstance(error, StackweightsError):
        text = error.worded(as_flag)
    elif hasattr(error, "format_message"):
        # Typer keeps the class of its usage errors private.
        text = error.format_message()
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif isinstance(error, MemoryError):
        text = "Out of memory. Use fewer rows or models, or a larger machine."
    else:
        text = (
            f"{type(error).__name__}: {str(error)[:300]} "
            "(This is a bug. STACKWEIGHTS_TRACEBACK=1 shows where.)"
        )
    return " ".join(text.splitlines())
