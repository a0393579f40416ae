"""Stored combiners: the answer of each fit, never its scores."""

from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from stackweights.core.errors import NotFoundError, show
from stackweights.service.storage.database import Database, current_time
from stackweights.service.storage.tables import combiners, has_id


@dataclass(frozen=True)
class Summary:
    """What a listing shows of a combiner."""

    id: str
    method: str
    metric: str
    score: float | None
    verdict: str
    n_rows: int
    n_models: int
    n_classes: int


@dataclass(frozen=True)
class Answer:
    """The JSON that a fit answers with. It has a `summary` only if it is to be stored."""

    json: bytes
    summary: Summary | None


def insert_combiner(connection: sa.Connection, summary: Summary, answer: bytes) -> None:
    row = {**asdict(summary), "created_at": current_time(connection), "answer": answer.decode()}
    connection.execute(combiners.insert(), row)


def save_answer(database: Database, answer: Answer) -> None:
    if answer.summary:
        with database.write() as connection:
            insert_combiner(connection, answer.summary, answer.json)


def load_answer(database: Database, combiner_id: str) -> bytes:
    query = sa.select(combiners.c.answer).where(has_id(combiners, combiner_id))
    with database.read() as connection:
        answer: str | None = connection.scalar(query)
    if answer is None:
        raise _not_found(combiner_id)
    return answer.encode()


def list_combiners(database: Database, limit: int, offset: int) -> dict[str, Any]:
    """One page of summaries, newest first, and the count of all."""
    page = (
        sa.select(*(column for column in combiners.c if column is not combiners.c.answer))
        .order_by(combiners.c.created_at.desc(), combiners.c.id)
        .limit(limit)
        .offset(offset)
    )
    with database.read() as connection:
        return {
            "items": [dict(row) for row in connection.execute(page).mappings()],
            "total": connection.scalar(sa.select(sa.func.count()).select_from(combiners)),
        }


def delete_combiner(database: Database, combiner_id: str) -> None:
    """Delete a combiner, and with it the job that made it."""
    with database.write() as connection:
        if not connection.execute(
            combiners.delete().where(has_id(combiners, combiner_id))
        ).rowcount:
            raise _not_found(combiner_id)


def _not_found(combiner_id: str) -> NotFoundError:
    message = f"No combiner has the id {show(combiner_id)}. GET /combiners lists those stored."
    return NotFoundError("combiner_not_found", message, "combiner")
