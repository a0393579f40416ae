"""Adding, replacing and deleting tasks by name. A learned fit answers to a name that is free."""

from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from stackweights.core.errors import ConflictError, NotFoundError, show, show_all
from stackweights.prior.corpus import is_superseded
from stackweights.prior.tasks import Task
from stackweights.service.storage.corpus_tables import changing_corpus, corpus_tasks, learned_fits
from stackweights.service.storage.database import Database
from stackweights.service.storage.learned import has_text

OnConflict = Literal["error", "replace", "skip"]

_TABLES = (corpus_tasks, learned_fits)


def insert_tasks(connection: sa.Connection, tasks: Sequence[Task]) -> None:
    if tasks:
        rows = [{"name": t.name, "digest": t.digest, "task": t.to_json()} for t in tasks]
        connection.execute(corpus_tasks.insert(), rows)


def replace_tasks(connection: sa.Connection, tasks: Sequence[Task]) -> None:
    if tasks:
        for table in _TABLES:
            doomed = table.delete().where(table.c.name == sa.bindparam("old"))
            connection.execute(doomed, [{"old": task.name} for task in tasks])
        insert_tasks(connection, tasks)


def stored_digests(connection: sa.Connection, table: sa.Table = corpus_tasks) -> dict[str, str]:
    rows = connection.execute(sa.select(table.c.name, table.c.digest))
    return {row.name: row.digest for row in rows}


def load_task(database: Database, name: str) -> Task:
    with database.read() as connection:
        text = _find(connection, name)
    if text is None:
        raise _not_found(name)
    return Task.from_json(text)


def add_task(database: Database, task: Task) -> None:
    with changing_corpus(database) as connection:
        if _find(connection, task.name):
            fix = "Rename this one, or replace that (PUT, replace=True or --replace)."
            message = f"A task is already named {show(task.name)}. {fix}"
            raise ConflictError("task_exists", message, "name")
        insert_tasks(connection, [task])


def put_task(database: Database, task: Task) -> bool:
    """Store a task under its name, and say whether it replaced another."""
    with changing_corpus(database) as connection:
        replaced = _delete(connection, task.name)
        insert_tasks(connection, [task])
    return replaced


def delete_tasks(database: Database, names: Sequence[str]) -> None:
    """Delete all of them or, if one is not stored, none."""
    with changing_corpus(database) as connection:
        for name in dict.fromkeys(names):
            if not _delete(connection, name):
                raise _not_found(name)


def import_tasks(
    database: Database,
    tasks: Sequence[Task],
    on_conflict: OnConflict,
    fix: str = "Set «on_conflict» to 'replace' or 'skip'.",
) -> dict[str, int]:
    """Store all of them or none, and count what happened.

    An identical task is no conflict, nor is an earlier release's edition of a shipped one.
    """
    with changing_corpus(database) as connection:
        stored = stored_digests(connection, learned_fits) | stored_digests(connection)
        new = [task for task in tasks if task.name not in stored]
        differing = [
            task
            for task in tasks
            if stored.get(task.name, task.digest) != task.digest
            and not is_superseded(task.digest, task.name, stored[task.name])
        ]
        if differing and on_conflict == "error":
            raise ConflictError(
                "task_exists",
                f"The corpus has other tasks named {show_all(task.name for task in differing)}. "
                f"Nothing was changed. {fix}",
                "on_conflict",
            )
        replaced = differing if on_conflict == "replace" else []
        replace_tasks(connection, replaced)
        insert_tasks(connection, new)
    return {
        "added": len(new),
        "replaced": len(replaced),
        "skipped": len(differing) - len(replaced),
        "unchanged": len(tasks) - len(new) - len(differing),
    }


def _find(connection: sa.Connection, name: str) -> str | None:
    queries = (sa.select(table.c.task).where(has_text(table.c.name, name)) for table in _TABLES)
    return next(filter(None, map(connection.scalar, queries)), None)


def _delete(connection: sa.Connection, name: str) -> bool:
    """Only the task that the name now answers with."""
    deletions = (table.delete().where(has_text(table.c.name, name)) for table in _TABLES)
    return any(connection.execute(deletion).rowcount for deletion in deletions)


def _not_found(name: str) -> NotFoundError:
    message = f"No task is named {show(name)}. GET /tasks and 'corpus list' show those stored."
    return NotFoundError("task_not_found", message, "name")
