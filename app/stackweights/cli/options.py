"""Options that several commands share."""

from typing import Annotated, Any

import typer

UrlOption = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Use the service at this address."),
]
ApiKeyOption = Annotated[
    str | None,
    typer.Option(
        "--api-key", metavar="KEY", envvar="STACKWEIGHTS_API_KEY", help="The key for --url."
    ),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")
]

FilesArgument = Annotated[
    list[str],
    typer.Argument(metavar="[NAME=]FILE...", help="Tables or NumPy files; NAME names the model."),
]


def repeatable(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help} May be repeated.")


def _column(role: str, help: str) -> Any:
    return typer.Option(f"--{role}-column", metavar="C", help=help)


# Parameters of these types are named as the readers' options, and are passed on by that name.
IdColumn = Annotated[list[str] | None, _column("id", "The ids on which files are joined.")]
LabelColumn = Annotated[list[str] | None, _column("label", "The true labels.")]
FoldColumn = Annotated[list[str] | None, _column("fold", "The fold of each row.")]
GroupColumn = Annotated[list[str] | None, _column("group", "Groups that validation keeps whole.")]
TimeColumn = Annotated[list[str] | None, _column("time", "Times, so validation runs forward.")]
WeightColumn = Annotated[list[str] | None, _column("weight", "The weight of each row.")]
ModelColumn = Annotated[
    list[str] | None, _column("model", "The model of each row, in a long file.")
]
ScoreColumns = Annotated[
    list[str] | None, repeatable("--score-column", "C[=MODEL[:CLASS]]", "Read a column as scores.")
]
IgnoreColumns = Annotated[
    list[str] | None, repeatable("--ignore-column", "C", "Leave a column out; * matches any text.")
]
ByPosition = Annotated[
    bool, typer.Option("--by-position", help="Pair the rows of files in order, whatever their ids.")
]
Decimal = Annotated[
    str | None,
    typer.Option("--decimal", metavar="MARK", help="'.' or ',', where 1,234 is unclear."),
]
Encoding = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="If not Unicode or Windows-1252.")
]
Missing = Annotated[
    str | None, typer.Option(metavar="skip", help="Go on without the scores that are missing.")
]
Abstain = Annotated[str | None, typer.Option(metavar="VALUE", help="A value that means no score.")]
Layout = Annotated[
    str | None, typer.Option("--layout", metavar="L", help="The axes of an array of all models.")
]
