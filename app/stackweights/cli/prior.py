"""`stackweights soi`: which algorithms beat which on tasks like yours."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from stackweights.cli.console import print_json, print_table, print_warnings, say
from stackweights.cli.corpus import (
    DomainOption,
    FamilyOption,
    LabelColumnOption,
    corpus,
    opened_database,
)
from stackweights.cli.options import ApiKeyOption, JsonOption, UrlOption
from stackweights.core.errors import Notice

if TYPE_CHECKING:
    from stackweights.prior.answers import AlgorithmOrdering, SoiAnswer

_MOST_ORDERINGS_SHOWN = 15
_MOST_TRIES_SHOWN = 5


def register(app: typer.Typer) -> None:
    app.command()(soi)
    app.add_typer(corpus, name="corpus")


def _names(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeat it, or use commas.")


def soi(
    data: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A table of features and labels.")
    ] = None,
    meta: Annotated[list[str] | None, _names("--meta", "NAME:VALUE", "A meta-feature.")] = None,
    algorithms: Annotated[
        list[str] | None, _names("--algorithms", "NAME", "Default: the 30 commonest.")
    ] = None,
    observed: Annotated[
        list[str] | None, _names("--observed", "NAME:SCORE", "A score that you have, in --metric.")
    ] = None,
    problem: Annotated[
        str | None, typer.Option(metavar="NAME", help="classification or regression.")
    ] = None,
    label_column: LabelColumnOption = None,
    similarity: Annotated[
        str, typer.Option(metavar="NAME", help="mlpu, forest, cosine, mlpu_paper or uniform.")
    ] = "mlpu",
    exclude: Annotated[
        list[str] | None, _names("--exclude", "NAME", "A task or family to leave out.")
    ] = None,
    family: FamilyOption = None,
    domain: DomainOption = None,
    learned: Annotated[bool, typer.Option("--learned", help="Count learned fits too.")] = False,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use only results in this metric.")
    ] = None,
    triples: Annotated[
        list[str] | None, _names("--triples", "A>B>C", "An order of three to rate.")
    ] = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Order algorithms by how they fared on similar tasks."""
    from stackweights.prior import parse_meta
    from stackweights.prior.question import split_commas

    described, warnings = _describe(data, label_column, problem) if data else ({}, [])
    for text in meta or []:
        described |= parse_meta(text, "--meta")
    lists = {"algorithms": algorithms, "exclude": exclude, "triples": triples}
    fields: dict[str, Any] = {name: split_commas(texts or []) for name, texts in lists.items()}
    fields |= {"meta": described, "similarity": similarity, "metric": metric, "problem": problem}
    fields |= {"observed": ",".join(observed or []), "family": family, "domain": domain}
    fields["learned"] = learned
    if url:
        from stackweights.client import Client

        with Client(url, api_key=api_key) as client:
            answer = cast("SoiAnswer", client.soi(**fields))
    else:
        answer = _ask_here(fields)
    warnings += map(Notice.from_dict, answer["warnings"])
    if as_json:
        print_json({**answer, "warnings": [warning.to_dict() for warning in warnings]})
    else:
        print_warnings(warnings)
        _print_answer(answer, with_triples=bool(triples))


def _describe(
    path: Path, label_column: str | None, problem: str | None
) -> tuple[dict[str, float], list[Notice]]:
    from stackweights.files import read_raw_data
    from stackweights.prior import compute_meta
    from stackweights.service.settings import load_settings

    table = read_raw_data(path, label_column, load_settings().limits)
    return compute_meta(table.features, table.labels, problem=problem), table.warnings


def _ask_here(fields: Mapping[str, Any]) -> "SoiAnswer":
    """Of the database's corpus. Where the default database does not exist yet, none is made."""
    from stackweights.prior import answer_soi, shipped_prior
    from stackweights.service.settings import load_settings

    settings = load_settings()
    is_default = "database_url" not in settings.model_fields_set
    if is_default and not Path(settings.database_url.removeprefix("sqlite:///")).exists():
        return answer_soi(shipped_prior(), fields)
    from stackweights.service.operations.advising import order_algorithms

    with opened_database() as database:
        return order_algorithms(database, fields)


def _print_answer(answer: "SoiAnswer", with_triples: bool) -> None:
    ranking, orderings = answer["ranking"], answer["orderings"]
    if not ranking:
        say("The corpus compares no two of these algorithms.")
        return
    say(f"Ranking: {' > '.join(ranking)}\n")
    if chances := list(answer["chances"].items())[:_MOST_TRIES_SHOWN]:
        tries = ", ".join(f"{name} ({chance:.0%})" for name, chance in chances)
        say(f"Try next, with the chance of beating the best so far: {tries}\n")
    if len(orderings) > _MOST_ORDERINGS_SHOWN:
        place = {name: i for i, name in enumerate(ranking)}
        adjacent = (
            one for one in orderings if abs(place[one["better"]] - place[one["worse"]]) == 1
        )
        orderings = sorted(adjacent, key=lambda one: place[one["better"]])
        say("Adjacent pairs (--json has all):")
    header = ["better", "worse", "reliability", "margin", "metric", "tasks", "effective"]
    print_table(header, map(_ordering_row, orderings))
    for triple in answer["triples"] if with_triples else ():
        share = "no task" if triple["reliability"] is None else f"{triple['reliability']:.2f}"
        say(f"{' > '.join(triple['order'])}: {share}")
    if answer["neighbours"]:
        nearest = (f"{one['task']} ({one['similarity']:.2f})" for one in answer["neighbours"])
        say(f"\nNearest tasks by {answer['similarity']['name']}: {', '.join(nearest)}")


def _ordering_row(one: "AlgorithmOrdering") -> list[object]:
    margin = "" if one["margin"] is None else f"{one['margin']:+.4f}"
    evidence = [one["metric"] or "", one["tasks"], f"{one['effective_tasks']:.0f}"]
    return [one["better"], one["worse"], f"{one['reliability']:.2f}", margin, *evidence]
