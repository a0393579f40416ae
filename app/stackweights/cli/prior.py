"""`stackweights soi`: which algorithms beat which on tasks like yours."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stackweights.cli.console import print_json, print_table, print_warnings, say
from stackweights.cli.corpus import LabelColumnOption, corpus, opened_database
from stackweights.cli.options import ApiKeyOption, JsonOption, UrlOption
from stackweights.core.errors import Notice

if TYPE_CHECKING:
    from stackweights.prior import Prior

_MOST_ORDERINGS_SHOWN = 15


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
    label_column: LabelColumnOption = None,
    similarity: Annotated[
        str, typer.Option(metavar="NAME", help="mlpu, forest, cosine or uniform.")
    ] = "mlpu",
    exclude: Annotated[
        list[str] | None, _names("--exclude", "NAME", "A task or family to leave out.")
    ] = None,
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
    from stackweights.prior import answer_soi, parse_meta
    from stackweights.prior.queries import split_commas

    described, warnings = _describe(data, label_column) if data else ({}, [])
    for text in meta or []:
        described |= parse_meta(text, "--meta")
    lists = {"algorithms": algorithms, "exclude": exclude, "triples": triples}
    fields: dict[str, Any] = {name: split_commas(texts or []) for name, texts in lists.items()}
    fields |= {"meta": described, "similarity": similarity, "metric": metric}
    if url:
        from stackweights.client import Client

        with Client(url, api_key=api_key) as client:
            answer = client.soi(**fields)
    else:
        answer = answer_soi(_local_prior(), fields)
    answer["warnings"][:0] = [warning.to_dict() for warning in warnings]
    if as_json:
        print_json(answer)
    else:
        _print_answer(answer, with_triples=bool(triples))


def _describe(path: Path, label_column: str | None) -> tuple[dict[str, float], list[Notice]]:
    from stackweights.files import read_raw_data
    from stackweights.prior import compute_meta
    from stackweights.service.settings import load_settings

    table = read_raw_data(path, label_column, load_settings().limits)
    return compute_meta(table.features, table.labels), table.warnings


def _local_prior() -> "Prior":
    """The database's corpus. Where the default database does not exist yet, none is made."""
    from stackweights.prior import shipped_prior
    from stackweights.service.settings import load_settings

    settings = load_settings()
    is_default = "database_url" not in settings.model_fields_set
    if is_default and not Path(settings.database_url.removeprefix("sqlite:///")).exists():
        return shipped_prior()
    from stackweights.service.storage.corpus import load_prior

    with opened_database() as database:
        return load_prior(database)


def _print_answer(answer: dict[str, Any], with_triples: bool) -> None:
    print_warnings(Notice(**warning) for warning in answer["warnings"])
    ranking, orderings = answer["ranking"], answer["orderings"]
    if not ranking:
        say("The corpus compares no two of these algorithms.")
        return
    say(f"Ranking: {' > '.join(ranking)}\n")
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


def _ordering_row(one: dict[str, Any]) -> list[object]:
    margin = "" if one["margin"] is None else f"{one['margin']:+.4f}"
    evidence = [one["metric"] or "", one["tasks"], f"{one['effective_tasks']:.0f}"]
    return [one["better"], one["worse"], f"{one['reliability']:.2f}", margin, *evidence]
