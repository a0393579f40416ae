"""The fits that the service has learned. A new fit reads a few of them, however many there are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from stackweights.core.references import versioned
from stackweights.prior.learned import is_generated
from stackweights.prior.tasks import Task, digest
from stackweights.service.storage.corpus_tables import learned_fits, learned_models
from stackweights.service.storage.database import Database, current_time

_MOST_OWN_VERSIONS = 5
_MOST_OTHER_FAMILIES = 5
_MOST_MODELS_INDEXED = 256
_MOST_MODELS_SOUGHT = 16

_VERSIONS = (
    sa.select(learned_fits.c.combiner_id, learned_fits.c.task)
    .where(learned_fits.c.family == sa.bindparam("family"))
    .order_by(learned_fits.c.version.desc())
    .limit(sa.bindparam("most"))
)
_FAMILIES_WITH_MODEL = (
    sa.select(learned_models.c.family, learned_models.c.learned_at)
    .where(learned_models.c.model == sa.bindparam("model"))
    .where(sa.exists().where(learned_fits.c.family == learned_models.c.family))
    .order_by(learned_models.c.learned_at.desc())
    .limit(4 * _MOST_OTHER_FAMILIES)
)


@dataclass(frozen=True)
class Lesson:
    """What a fit leaves to the history. `models` are the digests that `model_keys` gives."""

    task: Task
    models: Sequence[str]


@dataclass(frozen=True)
class LearnedFit:
    combiner_id: str
    task: Task


def model_keys(models: Sequence[str], target: str) -> list[str]:
    """Equal for models of one name in fits with the same `target`. Generated names have none."""
    return [digest(f"{target}\0{model}") for model in sorted(models) if not is_generated(model)]


def insert_lesson(
    connection: sa.Connection,
    lesson: Lesson,
    combiner_id: str,
    name: str | None,
    version: int | None,
) -> None:
    """In the transaction that stores the combiner, whose lock on the name orders a family's."""
    family = name or combiner_id
    task = replace(lesson.task, name=versioned(name, version) or combiner_id, family=family)
    row = {"name": task.name, "family": family, "version": version or 0, "digest": task.digest}
    connection.execute(
        learned_fits.insert(), row | {"combiner_id": combiner_id, "task": task.to_json()}
    )
    connection.execute(learned_models.delete().where(learned_models.c.family == family))
    if keys := lesson.models[:_MOST_MODELS_INDEXED]:
        now = current_time(connection)
        rows = [{"family": family, "model": key, "learned_at": now} for key in keys]
        connection.execute(learned_models.insert(), rows)


def recall(database: Database, name: str, models: Sequence[str]) -> list[LearnedFit]:
    """The name's latest fits, then the latest of the families that share most of these models."""
    with database.read() as connection:
        shared: Counter[str] = Counter()
        dates = {}
        for key in models[:_MOST_MODELS_SOUGHT]:
            for family, learned_at in connection.execute(_FAMILIES_WITH_MODEL, {"model": key}):
                shared[family] += 1
                dates[family] = learned_at
        others = sorted(
            shared.keys() - {name}, key=lambda f: (shared[f], dates[f], f), reverse=True
        )
        wanted = {name: _MOST_OWN_VERSIONS} | dict.fromkeys(others[:_MOST_OTHER_FAMILIES], 1)
        return [
            LearnedFit(row.combiner_id, Task.from_json(row.task))
            for family, most in wanted.items()
            for row in connection.execute(_VERSIONS, {"family": family, "most": most})
        ]


def learned_tasks(database: Database, family: str | None) -> list[Task]:
    """Those of one family, or with None all."""
    query = sa.select(learned_fits.c.task)
    if family is not None:
        query = query.where(has_text(learned_fits.c.family, family))
    with database.read() as connection:
        return list(map(Task.from_json, connection.scalars(query)))


def has_text(column: sa.Column[str], text: str) -> sa.ColumnElement[bool]:
    """Text that a driver might refuse matches nothing."""
    is_refused = any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text)
    return sa.false() if is_refused else column == text.strip()
