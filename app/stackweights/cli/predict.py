"""`predict` and `export`: putting a fitted combiner to use."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stackweights.cli import inputs, options
from stackweights.cli.console import note, print_json, print_warnings
from stackweights.core.documents import write_bytes
from stackweights.core.errors import InputError, show

if TYPE_CHECKING:
    from stackweights.files.predictions import Predictions

CombinerArgument = Annotated[
    str, typer.Argument(metavar="COMBINER", help="A saved combiner or, with --url, a stored id.")
]


def predict(
    context: typer.Context,
    combiner: CombinerArgument,
    files: options.FilesArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write CSV, .csv.gz or .parquet here.")
    ] = None,
    as_json: options.JsonOption = False,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Positive from this probability up.")
    ] = None,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Put no apostrophe before text such as =1+1.")
    ] = False,
    id_column: options.IdColumn = None,
    fold_column: options.FoldColumn = None,
    model_column: options.ModelColumn = None,
    score_columns: options.ScoreColumns = None,
    ignore_columns: options.IgnoreColumns = None,
    by_position: options.ByPosition = False,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    layout: options.Layout = None,
    url: options.UrlOption = None,
    api_key: options.ApiKeyOption = None,
) -> None:
    """Write each row's id, label and class probabilities."""
    from stackweights.core.limits import Limits
    from stackweights.files import read_predict_files
    from stackweights.files.predictions import Predictions

    sources = [inputs.to_source(name) for name in files]
    inputs.check_outputs([out], [Path(combiner), *sources])
    given = inputs.file_options(context.params) | {"threshold": threshold, "layout": layout}
    with inputs.errors_with_flags():
        fitted = inputs.load_combiner(combiner, url, api_key)
        found = read_predict_files(sources, fitted, given, Limits.from_environment())
        if url is None:
            labels, probabilities = fitted.predict_with_proba(**found.fields)
        else:
            from stackweights.client import Client

            with Client(url, api_key) as client:
                labels, probabilities = client.predict_with_proba(fitted, **found.fields)
    for ids in found.id_columns.values():
        if len(ids) != len(labels):
            message = f"There are {len(ids):,} ids for {len(labels):,} rows. Give one for each."
            raise InputError("length_mismatch", message, "id_column")
    predictions = Predictions(found.id_columns, labels, probabilities, fitted.classes)
    inputs.print_roles(found, note)
    print_warnings(found.warnings)
    if out is not None or not as_json:
        _write(out, _encode(predictions, out, verbatim))
    if as_json:
        answer = {"labels": labels.tolist(), "probabilities": probabilities.tolist()}
        warnings = [warning.to_dict() for warning in found.warnings]
        print_json({**answer, "classes": fitted.classes, "ids": found.ids, "warnings": warnings})
    if out is not None:
        note(f"Saved {len(labels):,} predictions to {out}.")


def _encode(predictions: "Predictions", out: Path | None, verbatim: bool) -> Iterable[bytes]:
    import gzip

    suffix = "" if out is None else out.suffix.lower()
    if suffix == ".parquet":
        return [predictions.to_parquet()]
    if not verbatim and predictions.has_formulas:
        note("Warning: Text that a spreadsheet would run starts with '. --verbatim leaves it out.")
    chunks = predictions.to_csv(verbatim)
    return (gzip.compress(chunk, 6, mtime=0) for chunk in chunks) if suffix == ".gz" else chunks


def export(
    combiner: CombinerArgument,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="F", help="json, onnx, python or sql. Default: by the ending of --out."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    url: options.UrlOption = None,
    api_key: options.ApiKeyOption = None,
) -> None:
    """Write a combiner as ONNX, Python, SQL or JSON."""
    from stackweights.exports import FORMATS, export_combiner

    inputs.check_outputs([out], [Path(combiner)])
    by_suffix = {kind.suffix: name for name, kind in FORMATS.items()}
    format = format or by_suffix.get(out.suffix.lower() if out else "")
    if not format:
        subject = "No format is given" if out is None else f"{show(out.name)} names no format"
        raise InputError(
            "missing_field", f"{subject}. Set --format to one of {', '.join(FORMATS)}."
        )
    if format == "onnx" and out is None and sys.stdout.isatty():
        raise InputError("missing_field", "ONNX is not text. Name a file with --out.")
    _write(out, [export_combiner(inputs.load_combiner(combiner, url, api_key), format)])
    if out is not None:
        note(f"Saved the combiner as {format} to {out}.")


def _write(out: Path | None, chunks: Iterable[bytes]) -> None:
    if out is not None:
        write_bytes(out, chunks)
        return
    for chunk in chunks:
        # An unbuffered pipe may take only part of a chunk.
        rest = memoryview(chunk)
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
