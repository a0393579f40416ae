"""`evaluate`: whether a new combiner beats the one in service, as a gate for a pipeline."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated

import typer

from stackweights.cli import inputs, options
from stackweights.cli.console import note, print_json, print_table, print_warnings, say
from stackweights.cli.registry import opened_registry
from stackweights.core.errors import InputError, Notice

if TYPE_CHECKING:
    from stackweights.fitting.evaluating import Entrant, Evaluation

_NOT_BETTER = 3  # 1 is an error, and 2 a wrong use of the command
_MOST_MODELS = 20


def evaluate(
    context: typer.Context,
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="COMBINER... [NAME=]FILE...",
            help="Combiners as .json files, references or ids, the one in service first; then "
            "files of fresh scores and labels, as for fit.",
        ),
    ],
    combiner: Annotated[
        list[str] | None, options.repeatable("--combiner", "C", "A combiner, whatever its name.")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="The true labels, if in their own file.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="M", help="Default: the first combiner's.")
    ] = None,
    metric_settings: Annotated[
        list[str] | None,
        options.repeatable("--metric-set", "NAME=VALUE", "A parameter of the metric."),
    ] = None,
    fpr: Annotated[
        float | None, typer.Option(metavar="RATE", help="The false-positive rate of recall_at_fpr.")
    ] = None,
    require_better: Annotated[
        bool,
        typer.Option("--require-better", help=f"Exit with {_NOT_BETTER} unless a gain is claimed."),
    ] = False,
    as_json: options.JsonOption = False,
    missing: options.Missing = None,
    abstain: options.Abstain = None,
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
    layout: options.Layout = None,
    url: options.UrlOption = None,
    api_key: options.ApiKeyOption = None,
) -> None:
    """Score saved combiners on fresh rows, and compare each with the first."""
    from stackweights.cli.fit_fields import metric_field
    from stackweights.core.limits import Limits
    from stackweights.files import read_evaluation_files
    from stackweights.fitting.evaluating import check_comparable, run_evaluation

    leading = list(takewhile(_is_combiner, arguments))
    names, files = [*leading, *(combiner or ())], arguments[len(leading) :]
    _check_counts(names, files, require_better)
    entrants = _load(names, url, api_key)
    check_comparable(entrants)
    asked: dict[str, object] = {"missing": missing, "abstain": abstain, "layout": layout}
    asked["metric"] = metric_field(metric, fpr, metric_settings)
    asked["labels"] = None if labels is None else inputs.to_source(labels)
    given = inputs.file_options(context.params) | {k: v for k, v in asked.items() if v is not None}
    sources, limits = [inputs.to_source(name) for name in files], Limits.from_environment()
    found = read_evaluation_files(sources, [one.combiner for one in entrants], given, limits)
    evaluation = run_evaluation(entrants, found.fields, limits, found.warnings, with_templates=True)
    warnings = list(map(Notice.from_dict, evaluation["warnings"]))
    inputs.print_roles(found, note)
    print_warnings(warnings)
    if as_json:
        print_json({**evaluation, "warnings": [warning.to_dict() for warning in warnings]})
    else:
        _print_evaluation(evaluation)
    if require_better and evaluation["verdict"]["code"] != "better":
        raise typer.Exit(_NOT_BETTER)


def _is_combiner(argument: str) -> bool:
    return argument.lower().endswith(".json") or inputs.is_stored(argument)


def _check_counts(names: Sequence[str], files: Sequence[str], require_better: bool) -> None:
    example = "as in: evaluate churn@production new.json fresh.csv"
    if len(names) < 1 + require_better:
        wanted = "--require-better needs two combiners" if names else "No combiner is given"
        raise InputError("missing_field", f"{wanted}. Name them first, {example}.", "combiners")
    if not files:
        raise InputError("missing_field", f"No scores are given. Add them, {example}.", "files")


def _load(names: Sequence[str], url: str | None, api_key: str | None) -> list["Entrant"]:
    """Stored combiners are fetched, so the rows stay on this machine."""
    from stackweights.combiner.combiner import Combiner
    from stackweights.fitting.evaluating import Entrant

    stored = {}
    if references := [name for name in names if inputs.is_stored(name)]:
        with opened_registry(url, api_key) as registry:
            stored = {name: registry.combiners.get(name) for name in references}
    return [
        Entrant(name, stored[name].combiner, stored[name].id)
        if name in stored
        else Entrant(name, Combiner.load(name))
        for name in names
    ]


def _print_evaluation(evaluation: "Evaluation") -> None:
    metric = evaluation["metric"]
    say(f"{evaluation['verdict']['message']}\n")
    rows = []
    for result in evaluation["results"]:
        gain = result["gain"]
        compared = [gain["estimate"], *gain["interval"]] if gain else [None] * 3
        rows.append([result["combiner"], *map(_figure, [result["metrics"][metric], *compared])])
    print_table(("combiner", metric, "gain", "from", "to"), rows)
    say()
    models = sorted(evaluation["models"].items(), key=lambda item: not item[1]["worse"])
    print_table(
        ("model", metric, "at the fit", ""),
        (
            (name, _figure(one["score"]), _figure(one["score_at_fit"]), "worse" * one["worse"])
            for name, one in models[:_MOST_MODELS]
        ),
    )
    if len(models) > _MOST_MODELS:
        say(f"and {len(models) - _MOST_MODELS:,} more, which --json lists")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:#.4g}"
