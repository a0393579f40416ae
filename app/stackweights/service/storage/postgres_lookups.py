"""Lookups through libpq's own asynchronous calls. A connection that keeps silent is dropped."""

import asyncio
from functools import cache
from typing import cast

import psycopg
import sqlalchemy as sa
from anyio import to_thread
from psycopg import pq
from sqlalchemy.dialects.postgresql.base import PGDialect

from stackweights.service.storage.database import Database
from stackweights.service.storage.lookups import Lookups, Query, Row, Values

_Connection = psycopg.Connection[object]

_MOST_CONNECTIONS = 4


class PostgresLookups(Lookups):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._idle: list[_Connection] = []
        self._turns = asyncio.Semaphore(_MOST_CONNECTIONS)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _ask(self, query: Query, values: Values) -> Row:
        async with self._turns:
            if self._idle:
                connection = self._idle.pop()
            else:
                connection = await to_thread.run_sync(self._connect, abandon_on_cancel=True)
            try:
                row = await _first_row(connection, query, values)
            except BaseException:
                # What ended this connection has probably ended the others.
                connection.close()
                self.close()
                raise
            self._idle.append(connection)
            return row

    def _connect(self) -> _Connection:
        """Set up as the pool's connections are, and then no longer one of them."""
        try:
            pooled = self._database.engine.raw_connection()
        except (psycopg.Error, sa.exc.SQLAlchemyError) as error:
            raise ConnectionError from error
        pooled.detach()
        return cast(_Connection, pooled.dbapi_connection)


async def _first_row(connection: _Connection, query: Query, values: Values) -> Row:
    session, encoding = connection.pgconn, connection.info.encoding
    text, names = _compiled(query)
    try:
        session.send_query_params(text, [str(values[name]).encode(encoding) for name in names])
        result = await _next_result(session)
        while await _next_result(session):
            pass
    except (psycopg.Error, UnicodeError) as error:
        raise ConnectionError from error
    if result is None or result.status != pq.ExecStatus.TUPLES_OK:
        raise ConnectionError
    if not result.ntuples:
        return None
    return [(result.get_value(0, j) or b"").decode(encoding) for j in range(result.nfields)]


async def _next_result(session: pq.abc.PGconn) -> pq.abc.PGresult | None:
    loop = asyncio.get_running_loop()
    while session.is_busy():
        readable, socket = asyncio.Event(), session.socket
        loop.add_reader(socket, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(socket)
        session.consume_input()
    return session.get_result()


@cache
def _compiled(query: Query) -> tuple[bytes, list[str]]:
    compiled = query.compile(dialect=PGDialect(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
    return compiled.string.encode(), compiled.positiontup or []
