"""The one-row queries on the path of every prediction: its key, and what its reference means.

They are never cached, so a revoked key or a moved alias counts from the next request on. Instead
they run on the event loop, without what would cost more than the prediction: a thread, the pool's
ping and a transaction.
"""

import asyncio
import contextlib
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from anyio import to_thread
from sqlalchemy.dialects import sqlite

from stackweights.core.errors import UnavailableError
from stackweights.service.storage.database import Database

Query = sa.Select[Any]
Values = Mapping[str, str | int]
Row = Sequence[str] | None

PATIENCE_SECONDS = 4.0


class Lookups(ABC):
    """For one event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def first(self, query: Query, values: Values, seconds: float = PATIENCE_SECONDS) -> Row:
        """The first row of a query for text. The query is a constant, and is compiled once."""
        try:
            async with asyncio.timeout(seconds):
                with contextlib.suppress(ConnectionError):
                    return await self._ask(query, values)
                # The usual way waits for locks, finds a new primary, and explains an outage.
                return await to_thread.run_sync(self._read, query, values, abandon_on_cancel=True)
        except TimeoutError:
            message = "The database does not answer right now. Try again shortly."
            raise UnavailableError("database_unavailable", message) from None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def _ask(self, query: Query, values: Values) -> Row:
        """Raises `ConnectionError` on any failure."""

    def _read(self, query: Query, values: Values) -> Row:
        with self._database.read() as connection:
            return connection.execute(query, values).first()


class SqliteLookups(Lookups):
    """Readers of the write-ahead log wait for nobody."""

    _connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    async def _ask(self, query: Query, values: Values) -> Row:
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(str(self._database.url.database), timeout=0)
            # Reading to the end releases the snapshot.
            rows = self._connection.execute(_sqlite_text(query), values).fetchall()
        except sqlite3.Error as error:
            self.close()
            raise ConnectionError from error
        return rows[0] if rows else None


@cache
def _sqlite_text(query: Query) -> str:
    return query.compile(dialect=sqlite.dialect(paramstyle="named")).string
