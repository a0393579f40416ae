"""`fit`, and `wait` for a fit that was left running on a service."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stackweights.cli import inputs, options
from stackweights.cli.console import (
    note,
    print_json,
    print_table,
    print_warnings,
    progress_bar,
    say,
)
from stackweights.cli.fit_flags import OPTION_FLAGS
from stackweights.cli.options import repeatable
from stackweights.cli.wording import as_flag
from stackweights.core.documents import write_bytes
from stackweights.core.errors import InputError
from stackweights.core.references import versioned

if TYPE_CHECKING:
    from stackweights.combiner.combiner import Combiner
    from stackweights.files import FileInput
    from stackweights.fitting.result import FitResult

_MOST_WEIGHT_ROWS = 20
_MOST_WEIGHT_COLUMNS = 10

Texts = list[str] | None
OutOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the combiner as JSON.")]
ReportOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the HTML report.")]


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def fit(
    context: typer.Context,
    files: options.FilesArgument,
    labels: Annotated[str | None, _option("FILE", "The file with the true labels.")] = None,
    out: OutOption = None,
    report: ReportOption = None,
    as_json: options.JsonOption = False,
    settings: Annotated[
        Texts, repeatable("--set", "NAME=VALUE", "An option of the method.")
    ] = None,
    metric_settings: Annotated[
        Texts, repeatable("--metric-set", "NAME=VALUE", "A parameter of the metric.")
    ] = None,
    fpr: Annotated[
        float | None, _option("RATE", "The false-positive rate of recall_at_fpr.")
    ] = None,
    features: Annotated[
        Path | None, _option("FILE", "The data set with its labels, for the prior.")
    ] = None,
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    fold_column: options.FoldColumn = None,
    group_column: options.GroupColumn = None,
    time_column: options.TimeColumn = None,
    weight_column: options.WeightColumn = None,
    model_column: options.ModelColumn = None,
    score_columns: options.ScoreColumns = None,
    ignore_columns: options.IgnoreColumns = None,
    by_position: options.ByPosition = False,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    url: options.UrlOption = None,
    api_key: options.ApiKeyOption = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Queue the fit at --url, and print its job.")
    ] = False,
) -> None:
    """Fit a combiner on files of out-of-fold scores."""
    from stackweights.cli.fit_fields import request_fields
    from stackweights.core.limits import Limits
    from stackweights.files import read_fit_files

    if detach and (url is None or out or report):
        message = "--detach needs --url, and leaves --out and --report to 'stackweights wait'."
        raise InputError("invalid_value", message)
    sources = [inputs.to_source(name) for name in files]
    labels_source = None if labels is None else inputs.to_source(labels)
    inputs.check_outputs([out, report], [*sources, *filter(None, [labels_source, features])])
    given = request_fields(context.meta[OPTION_FLAGS], context.params) | inputs.file_options(
        context.params
    )
    found = read_fit_files(sources, {**given, "labels": labels_source}, Limits.from_environment())
    if features is not None:
        _add_meta(found, features, decimal, encoding)
    if not (as_json or detach):
        inputs.print_roles(found, say)
    if detach and url is not None:
        _submit(found, url, api_key, as_json)
        return
    with found.placing_rows():
        result = _fit_here(found) if url is None else _fit_there(found, url, api_key)
    if as_json:
        inputs.print_roles(found, note)
    result.report["columns"] = [role.to_dict() for role in found.roles]
    warnings = found.warnings_with(result.warnings)
    _deliver(replace(result, warnings=warnings), out, report, as_json)
    if url is None and "name" in given:
        note("Warning: --name needs --url, so nothing is stored. See 'combiners upload --help'.")


def wait(
    job: Annotated[str, typer.Argument(metavar="JOB", help="The id that 'fit --detach' printed.")],
    url: Annotated[str, _option("URL", "The service that runs the job.")],
    out: OutOption = None,
    report: ReportOption = None,
    as_json: options.JsonOption = False,
    api_key: options.ApiKeyOption = None,
) -> None:
    """Wait for a queued fit, and print its result."""
    from stackweights.client import Client

    inputs.check_outputs([out, report])
    with Client(url, api_key) as client, progress_bar() as progress:
        result = client.job(job).wait(progress=progress)
    _deliver(result, out, report, as_json)


def _add_meta(found: "FileInput", path: Path, decimal: str | None, encoding: str | None) -> None:
    """Meta-features do not depend on the order of the rows, so the table needs no join."""
    from stackweights.core.limits import Limits
    from stackweights.files import read_raw_data, read_table
    from stackweights.prior import compute_meta

    limits = Limits.from_environment()
    names = read_table(path, limits, decimal=decimal, encoding=encoding).names
    label = next((r.column for r in found.roles if r.role == "label" and r.column in names), None)
    data = read_raw_data(path, label, limits, decimal=decimal, encoding=encoding)
    found.warnings.extend(data.warnings)
    found.fields["meta"] = compute_meta(data.features, data.labels) | found.fields.get("meta", {})


def _fit_here(found: "FileInput") -> "FitResult":
    from stackweights.core.limits import Limits
    from stackweights.fitting.request import parse_request
    from stackweights.fitting.run import run_fit

    request = parse_request(found.fields, Limits.from_environment())
    found.fields.clear()  # The request has its own copy of the scores.
    with progress_bar() as progress:
        return run_fit(request, progress=progress)


def _fit_there(found: "FileInput", url: str, api_key: str | None) -> "FitResult":
    from stackweights.client import Client

    # As a job even with no bar to draw, since a job outlives restarts and proxies' time-outs.
    with Client(url, api_key) as client, progress_bar() as progress:
        return client.fit(**found.fields, progress=progress)


def _submit(found: "FileInput", url: str, api_key: str | None, as_json: bool) -> None:
    from stackweights.client import Client

    with Client(url, api_key) as client:
        job = client.submit(**found.fields)
        inputs.print_roles(found, note)
        print_warnings(found.warnings)
        if as_json:
            print_json({"id": job.id, "status": job.status()})
        else:
            say(job.id)


def _deliver(result: "FitResult", out: Path | None, report: Path | None, as_json: bool) -> None:
    """The combiner is saved first, so that a closed pipe cannot lose it."""
    if out is not None:
        result.combiner.save(out)
    if report is not None:
        from stackweights.report import render_report

        write_bytes(report, [render_report(result).encode()])
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)
    print_warnings(result.warnings)
    for what, place in (("combiner", out), ("report", report)):
        if place is not None:
            note(f"Saved the {what} to {place}.")
    if result.id is not None and not as_json:
        note(f"The service stores it as {versioned(result.name, result.version) or result.id}.")


def print_result(result: "FitResult") -> None:
    from stackweights.fitting.summary import summarise

    say(summarise(result.combiner, result.report, (), as_flag).to_text())
    _print_weights(result.combiner)


def _print_weights(combiner: "Combiner") -> None:
    """Where they fit a table. The importance, printed already, stands in for the rest."""
    weights = combiner.weights
    if weights is None or weights.ndim > 2 or weights[0].size > _MOST_WEIGHT_COLUMNS:
        return
    by_model = weights.reshape(len(weights), -1)
    largest = sorted((-abs(by_model).sum(axis=1)).argsort(kind="stable")[:_MOST_WEIGHT_ROWS])
    header = (
        ["weight"]
        if weights.ndim == 1
        else [f"weight {name}" for name in combiner.classes or combiner.levels]
    )
    rows = [[combiner.models[j], *(f"{w:.4f}" for w in by_model[j])] for j in largest]
    say()
    print_table(["model", *header], rows)
