"""`stackweights corpus`: the past tasks and similarity models in the database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stackweights.cli.console import (
    print_json,
    print_table,
    print_warnings,
    progress_bar,
    say,
)
from stackweights.cli.options import JsonOption
from stackweights.core.documents import write_bytes
from stackweights.core.errors import InputError, Notice, show

if TYPE_CHECKING:
    from stackweights.prior import Task
    from stackweights.service.storage.database import Database

corpus = typer.Typer(
    help="Manage the past tasks in the database at STACKWEIGHTS_DATABASE_URL.", no_args_is_help=True
)

LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: a usual name, or the last column.")
]
FamilyOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this family.")]
DomainOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this domain.")]


@contextmanager
def opened_database() -> Iterator["Database"]:
    from stackweights.service.settings import load_settings
    from stackweights.service.storage.schema import open_database

    with closing(open_database(load_settings().database_url)) as database:
        yield database


def _stored(family: str | None, domain: str | None) -> list["Task"]:
    from stackweights.service.operations.corpus import list_tasks

    with opened_database() as database:
        return list_tasks(database, family, domain)


def _read_json(path: Path) -> Any:
    from stackweights.files.sources import open_source
    from stackweights.service.bodies.json_text import decode_json
    from stackweights.service.settings import load_settings

    limits = load_settings().limits
    content = open_source(path, limits).read()
    try:
        return decode_json(content, limits)
    except InputError as error:
        message = error.message.replace("The body", f"The file {show(path.name)}", 1)
        raise InputError(error.code, message, error.field) from None


@corpus.command("list")
def list_tasks(
    family: FamilyOption = None, domain: DomainOption = None, as_json: JsonOption = False
) -> None:
    """List the tasks."""
    tasks = _stored(family, domain)
    if as_json:
        print_json({"items": [task.to_dict() for task in tasks], "total": len(tasks)})
        return
    sizes = ("n_samples", "n_features", "n_classes")
    rows = (
        [
            *(task.name, task.family, task.domain or ""),
            *(f"{task.meta[size]:.0f}" if size in task.meta else "" for size in sizes),
            *(len(set(task.results).union(*task.orderings)), task.metric),
        ]
        for task in tasks
    )
    header = ["name", "family", "domain", "rows", "features", "classes", "algorithms", "metric"]
    print_table(header, rows)


@corpus.command("show")
def show_task(name: str) -> None:
    """Print a task as JSON."""
    from stackweights.service.storage.corpus_tasks import load_task

    with opened_database() as database:
        print_json(load_task(database, name).to_dict())


@corpus.command()
def add(
    file: Annotated[Path, typer.Argument(help="The task as JSON, as POST /tasks takes it.")],
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its table, to compute meta-features from.")
    ] = None,
    label_column: LabelColumnOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace one of that name.")] = False,
) -> None:
    """Add a task, or replace one."""
    import dataclasses

    from stackweights.prior.task_fields import parse_task

    task, warnings = parse_task(_read_json(file))
    if data:
        from stackweights.files.past_results import describe_file
        from stackweights.prior.meta.names import META_VERSION, problem_of
        from stackweights.service.settings import load_settings

        meta, reduced, notices = describe_file(data, label_column, load_settings().limits)
        meta |= task.meta if task.meta_version == META_VERSION else {}
        problem = problem_of(meta) or task.problem
        task = dataclasses.replace(
            task, meta=meta, meta_pca=reduced, meta_version=META_VERSION, problem=problem
        )
        warnings += notices
    _store([task], warnings, "replace" if replace else "error", "Add --replace, or rename it.")


@corpus.command()
def delete(names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Delete tasks: all that are named or, if one is not stored, none."""
    from stackweights.service.storage.corpus_tasks import delete_tasks

    with opened_database() as database:
        delete_tasks(database, names)
    say(f"Deleted {len(set(names)):,}.")


@corpus.command("import")
def import_(
    file: Annotated[
        Path,
        typer.Argument(
            help="An export (.json), or a table: a row per task, a column per algorithm."
        ),
    ],
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The data sets, each named as its task.")
    ] = None,
    label_column: LabelColumnOption = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the table's scores. Default: accuracy.")
    ] = None,
    higher_is_better: Annotated[
        bool | None,
        typer.Option("--higher-is-better/--lower-is-better", help="Default: as the metric says."),
    ] = None,
    keep_zeros: Annotated[
        bool, typer.Option("--keep-zeros", help="Take a 0 for a score, not for a failed run.")
    ] = False,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Put before each task's name.")] = "",
    on_conflict: Annotated[
        Literal["error", "replace", "skip"], typer.Option(help="For a name that another task has.")
    ] = "error",
) -> None:
    """Import tasks. An import that fails changes nothing."""
    from stackweights.files.past_results import ResultsOptions, read_past_results
    from stackweights.prior.task_fields import parse_tasks
    from stackweights.service.settings import load_settings

    options = ResultsOptions(
        metric or "accuracy", higher_is_better, keep_zeros, prefix, data, label_column
    )
    if not file.name.lower().endswith((".json", ".json.gz")):
        with progress_bar() as progress:
            tasks, warnings = read_past_results(file, options, load_settings().limits, progress)
        fix = "Set --prefix, or --on-conflict replace or skip."
    elif options == ResultsOptions():
        tasks, warnings = parse_tasks(_read_json(file))
        fix = "Set --on-conflict replace or skip."
    else:
        message = "A JSON file describes its tasks in full. Give it no option but --on-conflict."
        raise InputError("invalid_value", message)
    _store(tasks, warnings, on_conflict, fix)


def _store(
    tasks: list["Task"],
    warnings: list[Notice],
    on_conflict: Literal["error", "replace", "skip"],
    fix: str,
) -> None:
    from stackweights.service.storage.corpus_tasks import import_tasks

    print_warnings(warnings)
    with opened_database() as database:
        counts = import_tasks(database, tasks, on_conflict, fix)
    said = [f"{count:,} {what}" for what, count in counts.items() if count]
    say(f"Tasks: {', '.join(said) or 'none'}.")


@corpus.command()
def export(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    family: FamilyOption = None,
    domain: DomainOption = None,
) -> None:
    """Write the tasks as JSON, for `import`."""
    from stackweights.prior.tasks import export_tasks

    content = export_tasks(_stored(family, domain))
    if out:
        write_bytes(out, [content])
    else:
        say(content.decode().rstrip())


@corpus.command()
def train(
    activate: Annotated[bool, typer.Option("--activate", help="Use it at once.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
) -> None:
    """Train a version of the similarity model on the stored tasks."""
    from stackweights.service.operations.corpus import train_model
    from stackweights.service.storage.corpus_models import save_model

    with opened_database() as database:
        model = train_model(database, seed)
        version = save_model(database, model, activate)["version"]
    print_warnings(model.warnings)
    state = "It is active." if activate else f"To use it: stackweights corpus activate {version}"
    n_tasks = model.n_tasks + model.summary()["regression_tasks"]
    say(f"Trained version {version} on {n_tasks:,} tasks. {state}")


@corpus.command()
def models(as_json: JsonOption = False) -> None:
    """List the versions of the similarity model."""
    from stackweights.service.storage.corpus_models import list_models

    with opened_database() as database:
        items = list_models(database)
    if as_json:
        print_json({"items": items, "total": len(items)})
        return
    rows = (
        [
            *(one["version"], "yes" * one["active"], one["created_at"][:19], one["tasks"]),
            ", ".join(one["similarities"]),
        ]
        for one in items
    )
    print_table(["version", "active", "created (UTC)", "tasks", "similarities"], rows)


@corpus.command("activate")
def activate_version(version: int) -> None:
    """Use a version of the similarity model, in every process on this database."""
    from stackweights.service.storage.corpus_models import activate_model

    with opened_database() as database:
        activate_model(database, version)
    say(f"Version {version} is active.")
