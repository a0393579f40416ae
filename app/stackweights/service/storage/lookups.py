"""The one-row queries on the path of every prediction: its key, and what its reference means.

They are never cached, so a revoked key or a moved alias counts from the next request on. Instead
they skip what would cost more than the prediction: the pool, the transaction and the ORM.
"""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import DBAPIConnection

from stackweights.core.errors import UnavailableError
from stackweights.service.storage.database import Database

Query = sa.Select[Any]
Values = Mapping[str, str | int]
Row = Sequence[Any] | None

PATIENCE_SECONDS = 5.0
_THREADS = 4


class Lookups:
    """For one event loop. A database that hangs holds up these threads, and no others."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._driver_error = database.engine.dialect.loaded_dbapi.Error
        self._threads = ThreadPoolExecutor(_THREADS, "lookup")
        self._connections: dict[int, DBAPIConnection] = {}
        self._compiled: dict[Query, sa.sql.compiler.SQLCompiler] = {}
        self._overdue: set[Future[Row]] = set()

    async def first(self, query: Query, values: Values, seconds: float = PATIENCE_SECONDS) -> Row:
        """The first row of a query that is a module's constant, as the driver gives it."""
        if not self._database.is_postgres:
            # Readers of SQLite's log wait for nobody, so this takes less time than a hand-over.
            try:
                return self._directly(query, values)
            except self._driver_error:
                self._disconnect(threading.get_ident())
        self._overdue = {work for work in self._overdue if not work.done()}
        if len(self._overdue) < _THREADS:
            work = self._threads.submit(self._patiently, query, values)
            try:
                async with asyncio.timeout(seconds):
                    return await asyncio.wrap_future(work)
            except TimeoutError:
                if not work.cancel():
                    self._overdue.add(work)
        message = "The database does not answer right now. Try again shortly."
        raise UnavailableError("database_unavailable", message)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for thread in list(self._connections):
            self._disconnect(thread)

    def _patiently(self, query: Query, values: Values) -> Row:
        if self._database.is_postgres:
            try:
                return self._directly(query, values)
            except self._driver_error:
                self._disconnect(threading.get_ident())
        # The usual way reconnects, waits for locks, and explains an outage.
        with self._database.read() as connection:
            return connection.execute(query, values).first()

    def _directly(self, query: Query, values: Values) -> Row:
        if (compiled := self._compiled.get(query)) is None:
            compiled = self._compiled[query] = query.compile(self._database.engine)
        order = compiled.positiontup
        cursor = self._connection().cursor()
        cursor.execute(compiled.string, [values[name] for name in order] if order else values)
        # Reading to the end releases SQLite's snapshot.
        return next(iter(cursor.fetchall()), None)

    def _connection(self) -> DBAPIConnection:
        thread = threading.get_ident()
        if thread not in self._connections:
            pooled = self._database.engine.raw_connection()
            pooled.detach()
            connection = pooled.dbapi_connection
            assert connection is not None
            if self._database.is_postgres:
                connection.autocommit = True
            else:
                connection.cursor().execute("PRAGMA busy_timeout = 0")
            self._connections[thread] = connection
        return self._connections[thread]

    def _disconnect(self, thread: int) -> None:
        if connection := self._connections.pop(thread, None):
            connection.close()
