"""`predict` and `export`: putting a fitted combiner to use."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stackweights.cli import inputs, options
from stackweights.cli.console import note, print_json, print_warnings
from stackweights.core.documents import write_bytes
from stackweights.core.errors import InputError, Notice, show

if TYPE_CHECKING:
    from stackweights.combiner.combiner import Combiner
    from stackweights.files import FileInput
    from stackweights.files.predictions import Frame

_NOT_WRITTEN = (".xlsx", ".xls", ".feather", ".json", ".jsonl", ".tsv", ".npy", ".npz", ".zip")

Answer = Mapping[str, Any]  # as `POST /predict` gives it
CombinerArgument = Annotated[
    str, typer.Argument(metavar="COMBINER", help="A file, or a stored id or reference.")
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
    coverage: Annotated[
        float | None,
        typer.Option(metavar="P", help="Add intervals or class sets that cover so much."),
    ] = None,
    missing: options.Missing = None,
    abstain: options.Abstain = None,
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this sample's columns and rows.")
    ] = None,
    like_values: Annotated[
        Literal["labels", "probabilities"] | None,
        typer.Option(help="What to fill the sample with."),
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
    """Write each row's id and prediction."""
    from stackweights.core.limits import Limits
    from stackweights.files import read_predict_batches, read_predict_files, read_table
    from stackweights.files.predictions import answer_frame
    from stackweights.files.submissions import Sample

    sources, limits = [inputs.to_source(name) for name in files], Limits.from_environment()
    inputs.check_outputs([out], [Path(combiner), *sources, *filter(None, [like])])
    asked = {"threshold": threshold, "layout": layout, "coverage": coverage}
    asked |= {"missing": missing, "abstain": abstain}
    given = inputs.file_options(context.params) | asked
    fitted = inputs.load_combiner(combiner, url, api_key)
    with ExitStack() as stack:
        run = _Run(_predictor(fitted, url, api_key, stack))
        if like is None and not as_json:
            run.write(
                run.frames(read_predict_batches(sources, fitted, given, limits)), out, verbatim
            )
        else:
            found = read_predict_files(sources, fitted, given, limits)
            answer = run.answer(found)
            frame = answer_frame(answer, found.id_columns)
            if like is not None:
                sample = Sample(read_table(like, limits, encoding=encoding), fitted, like_values)
                frame = sample.filled(answer, found.id_columns)
                run.warn(sample.warnings)
                run.n_rows = len(frame)
            if out is not None or not as_json:
                run.write(iter([frame]), out, verbatim)
            if as_json:
                _print_answer(answer, found.ids, run.warnings)


def _predictor(
    combiner: "Combiner", url: str | None, api_key: str | None, stack: ExitStack
) -> Callable[[Mapping[str, Any]], Answer]:
    if url is None:
        return combiner._answer
    from stackweights.client import Client

    client = stack.enter_context(Client(url, api_key))

    def ask(fields: Mapping[str, Any]) -> Answer:
        answer = client._compute("/predict", {"combiner": combiner.to_dict(), **fields})
        return {**answer, "warnings": list(map(Notice.from_dict, answer.get("warnings", ())))}

    return ask


class _Run:
    """Predicts batch after batch, and tells the user each thing once."""

    def __init__(self, predictor: Callable[[Mapping[str, Any]], Answer]) -> None:
        self.predictor = predictor
        self.warnings: list[Notice] = []
        self.n_rows = 0
        self.n_unscored = 0

    def answer(self, found: "FileInput") -> Answer:
        from stackweights.combiner.predicting import PREDICT_FIELDS
        from stackweights.core.fields import Fields

        answer = self.predictor(Fields(found.fields, "", PREDICT_FIELDS).values)
        n_rows = len(answer["labels" if "labels" in answer else "predictions"])
        for ids in found.id_columns.values():
            if len(ids) != n_rows:
                message = f"There are {len(ids):,} ids for {n_rows:,} rows. Give one for each."
                raise InputError("length_mismatch", message, "id_column")
        if not self.n_rows:
            inputs.print_roles(found, note)
        self.warn([*found.warnings, *answer.get("warnings", ())])
        self.n_rows += n_rows
        self.n_unscored += len(answer.get("fallback_rows", ()))
        return answer

    def warn(self, warnings: Iterable[Notice]) -> None:
        known = {warning.code for warning in self.warnings}
        new = [warning for warning in warnings if warning.code not in known]
        print_warnings(new)
        self.warnings += new

    def frames(self, batches: Iterable["FileInput"]) -> Iterator["Frame"]:
        from stackweights.files.predictions import answer_frame

        for found in batches:
            first_row = self.n_rows
            yield answer_frame(self.answer(found), found.id_columns, first_row)

    def write(self, frames: Iterator["Frame"], out: Path | None, verbatim: bool) -> None:
        import gzip

        from stackweights.files.predictions import CsvWriter, to_parquet

        suffix, writer = "" if out is None else out.suffix.lower(), CsvWriter(verbatim)
        chunks = to_parquet(frames) if suffix == ".parquet" else writer.chunks(frames)
        _write(out, (gzip.compress(c, 6, mtime=0) for c in chunks) if suffix == ".gz" else chunks)
        if suffix in _NOT_WRITTEN:
            note(f"Warning: Though it ends in {suffix}, the file is CSV. Use .csv or .parquet.")
        if writer.has_guarded:
            note("Warning: Text that a spreadsheet would run starts with '. --verbatim omits it.")
        if self.n_unscored:
            note(f"Warning: No model scored {self.n_unscored:,} rows. They get the base rate.")
        if out is not None:
            note(f"Saved {self.n_rows:,} predictions to {out}.")


def _print_answer(answer: Answer, ids: list[str] | None, warnings: Iterable[Notice]) -> None:
    plain = {
        key: value.tolist() if hasattr(value, "tolist") else value for key, value in answer.items()
    }
    print_json(plain | {"ids": ids, "warnings": [warning.to_dict() for warning in warnings]})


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
    missing: Annotated[
        str | None, typer.Option(metavar="skip", help="Read NaN and NULL as no score.")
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
    _write(out, [export_combiner(inputs.load_combiner(combiner, url, api_key), format, missing)])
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
