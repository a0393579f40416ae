"""Stored combiners: the answer of each fit, never its scores."""

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Generic, TypeVar

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from stackweights.core.errors import ConflictError, show, show_all
from stackweights.core.references import Reference, is_name
from stackweights.service.storage.database import Database, current_time
from stackweights.service.storage.learned import Lesson, insert_lesson
from stackweights.service.storage.references import not_found, referred_to
from stackweights.service.storage.tables import aliases, combiners, names

T = TypeVar("T")

# Moves of aliases and deletions of combiners take turns, so an alias never points to nothing.
ALIAS_LOCK = "aliases"

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


@dataclass(frozen=True)
class Summary:
    """What is kept beside an answer. Without a report, the metric and the rows may be unknown."""

    id: str
    method: str
    metric: str | None
    score: float | None
    verdict: str
    n_rows: int | None
    n_models: int
    n_classes: int | None
    problem: str = "classification"
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Listed(Summary):
    """A stored combiner. `score` is its `metric` on held-out rows; `aliases` point to it now."""

    version: int | None
    aliases: list[str]
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Learned(Summary):
    """Of a fit that also joins the history."""

    lesson: Lesson


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int


@dataclass(frozen=True)
class Answer:
    """The JSON that an operation answers with. It has a `summary` only if it is to be stored."""

    json: bytes
    summary: Summary | None
    # A JSON object of further members, which hold rows: they are sent, and kept nowhere.
    unkept: bytes | None = None

    def for_caller(self, kept: bytes) -> bytes:
        if self.unkept is None:
            return kept
        return msgspec.json.encode(_MEMBERS.decode(kept) | _MEMBERS.decode(self.unkept))


@dataclass(frozen=True)
class Stored:
    id: str
    name: str | None
    version: int | None
    answer: bytes


def insert_combiner(connection: sa.Connection, summary: Summary, answer: bytes) -> Stored:
    """A named combiner gets that name's next version, which is written into its answer."""
    version = None
    if summary.name is not None:
        version = _next_version(connection, summary.name)
        stamp = {"id": summary.id, "name": summary.name, "version": version}
        answer = msgspec.json.encode({**stamp, **_MEMBERS.decode(answer), **stamp})
    row = {"version": version, "created_at": current_time(connection), "answer": answer.decode()}
    row |= {column.name: getattr(summary, column.name) for column in fields(Summary)}
    connection.execute(combiners.insert(), row)
    if isinstance(summary, Learned):
        insert_lesson(connection, summary.lesson, summary.id, summary.name, version)
    return Stored(summary.id, summary.name, version, answer)


def save_answer(database: Database, answer: Answer) -> bytes:
    """Store it if it is to be stored. Returns what the caller gets."""
    if answer.summary is None:
        return answer.for_caller(answer.json)
    with database.write() as connection:
        stored = insert_combiner(connection, answer.summary, answer.json)
    return answer.for_caller(stored.answer)


def load_stored(database: Database, reference: str, field: str = "combiner") -> Stored:
    query = sa.select(*combiners.c["id", "name", "version", "answer"]).where(referred_to(reference))
    with database.read() as connection:
        row = connection.execute(query).first()
        if row is None:
            raise not_found(connection, reference, field)
    return Stored(row.id, row.name, row.version, row.answer.encode())


def find_id(database: Database, reference: str) -> str | None:
    with database.read() as connection:
        found: str | None = connection.scalar(
            sa.select(combiners.c.id).where(referred_to(reference))
        )
    return found


def list_combiners(
    database: Database, limit: int, offset: int, name: str | None = None, search: str | None = None
) -> Page[Listed]:
    """Newest first. Each word of `search` must occur in a reference, the method or problem."""
    wanted = [_mentions(word) for word in (search or "").split()]
    order = [combiners.c.created_at.desc(), combiners.c.id]
    if name:
        wanted.append(combiners.c.name == name if is_name(name) else sa.false())
        order = [combiners.c.version.desc()]
    shown = (column for column in combiners.c if column is not combiners.c.answer)
    page = sa.select(*shown).where(*wanted).order_by(*order).limit(limit).offset(offset)
    count = sa.select(sa.func.count()).select_from(combiners).where(*wanted)
    with database.read() as connection:
        rows = connection.execute(page).mappings().all()
        pointing = _aliases_of(connection, [row["id"] for row in rows])
        items = [Listed(**row, aliases=pointing[row["id"]]) for row in rows]
        return Page(items, connection.execute(count).scalar_one())


def delete_combiner(database: Database, reference: str) -> None:
    """Delete a combiner, and with it the job that made it."""
    with database.write(lock=ALIAS_LOCK) as connection:
        found = connection.scalar(sa.select(combiners.c.id).where(referred_to(reference)))
        if found is None:
            raise not_found(connection, reference)
        if pointing := _aliases_of(connection, [found])[found]:
            raise ConflictError(
                "combiner_in_use",
                f"{show(reference)} is in use as {show_all(pointing, most=3)}. "
                "Move or delete the alias first.",
                "combiner",
            )
        connection.execute(combiners.delete().where(combiners.c.id == found))


def _next_version(connection: sa.Connection, name: str) -> int:
    """The name's row stays locked until the commit, so versions appear in their order."""
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    count = (
        insert(names)
        .values(name=name, last_version=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"last_version": names.c.last_version + 1}
        )
    )
    version: int = connection.execute(count.returning(names.c.last_version)).scalar_one()
    return version


def _aliases_of(connection: sa.Connection, ids: list[str]) -> dict[str, list[str]]:
    query = aliases.select().where(aliases.c.combiner_id.in_(ids))
    pointing = defaultdict(list)
    for row in sorted(connection.execute(query), key=lambda row: (row.name, row.tag)):
        pointing[row.combiner_id].append(str(Reference(row.name, row.tag)))
    return pointing


def _mentions(word: str) -> sa.ColumnElement[bool]:
    if not word.isprintable():
        return sa.false()
    reference = combiners.c.name + "@" + sa.cast(combiners.c.version, sa.Text)
    alias = aliases.c.name + "@" + aliases.c.tag
    pointed_to = sa.select(aliases.c.combiner_id).where(alias.icontains(word, autoescape=True))
    texts = (reference, combiners.c.method, combiners.c.problem)
    return sa.or_(
        *(text.icontains(word, autoescape=True) for text in texts),
        combiners.c.id.startswith(word, autoescape=True),
        combiners.c.id.in_(pointed_to),
    )
