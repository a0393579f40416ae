"""The stored corpus as a `Prior`, kept current in every process, and its first contents."""

import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from stackweights.prior import Prior, Task, shipped_prior
from stackweights.prior.corpus import is_superseded
from stackweights.prior.similarity.model import SimilarityModel
from stackweights.service.storage.corpus_models import insert_model
from stackweights.service.storage.corpus_tables import (
    corpus_seeds,
    corpus_state,
    corpus_tasks,
    count_change,
    similarity_models,
)
from stackweights.service.storage.corpus_tasks import insert_tasks, replace_tasks, stored_digests
from stackweights.service.storage.database import Database

_CHANGES = sa.select(corpus_state.c.changes)
_MOST_NAMED = 500  # past so many changed tasks, reading them all is simpler


@dataclass
class _Copy:
    prior: Prior = field(default_factory=Prior)
    changes: int | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


_copies: WeakKeyDictionary[Database, _Copy] = WeakKeyDictionary()


def load_prior(database: Database) -> Prior:
    """The corpus as it is now. While nothing has changed, this costs one small query."""
    copy = _copies.get(database) or _copies.setdefault(database, _Copy())
    with database.read() as connection:
        if connection.scalar(_CHANGES) == copy.changes:
            return copy.prior
    with copy.lock, database.read() as connection:
        if database.is_postgres:
            # One snapshot for all the queries, as SQLite gives anyway: no half-seen import.
            connection.execution_options(isolation_level="REPEATABLE READ")
        state = connection.execute(corpus_state.select()).one()
        if state.changes != copy.changes:
            tasks = _current_tasks(connection, copy.prior)
            copy.prior = Prior(
                tasks, _model(connection, state.active_version), state.active_version
            )
            copy.changes = state.changes
        return copy.prior


def _current_tasks(connection: sa.Connection, earlier: Prior) -> list[Task]:
    """Read only the tasks that differ from the earlier copy's."""
    digests = stored_digests(connection)
    tasks = {task.name: task for task in earlier.tasks if digests.get(task.name) == task.digest}
    query = sa.select(corpus_tasks.c.name, corpus_tasks.c.task)
    if len(changed := digests.keys() - tasks.keys()) <= _MOST_NAMED:
        query = query.where(corpus_tasks.c.name.in_(changed))
    tasks |= {row.name: Task.from_json(row.task) for row in connection.execute(query)}
    return list(tasks.values())


def _model(connection: sa.Connection, version: int | None) -> SimilarityModel | None:
    query = sa.select(similarity_models.c.model).where(similarity_models.c.version == version)
    text = connection.scalar(query)
    return None if text is None else SimilarityModel.from_json(text)


def seed_corpus(connection: sa.Connection) -> None:
    """Add what the package ships and this database has never been offered.

    A shipped task or model that is still as an earlier release left it gives way to this one's.
    The caller keeps other seeders out.
    """
    shipped = shipped_prior()
    offered = set(connection.scalars(corpus_seeds.select()))
    tasks = {key: task for task in shipped.tasks if (key := f"task:{task.name}") not in offered}
    models = {f"model:{shipped.model.digest}"} - offered
    if not tasks and not models:
        return
    count_change(connection)
    connection.execute(corpus_seeds.insert(), [{"key": key} for key in [*tasks, *models]])
    stored = stored_digests(connection)
    insert_tasks(connection, [task for task in tasks.values() if task.name not in stored])
    newer = [t for t in shipped.tasks if is_superseded(stored.get(t.name), t.name, t.digest)]
    replace_tasks(connection, newer)
    if models:
        version = insert_model(connection, shipped.model)
        # Once a user has trained a version, even the first one may be active by their choice.
        all_shipped = version - 1 == sum(key.startswith("model:") for key in offered)
        active = corpus_state.c.active_version
        untouched = sa.or_(active.is_(None), active == version - 1 if all_shipped else sa.false())
        connection.execute(corpus_state.update().where(untouched).values(active_version=version))
