"""Connections to SQLite or Postgres, with outages turned into one clear error."""

import logging
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from stackweights.core.errors import InputError, UnavailableError

logger = logging.getLogger(__name__)

_SETTING = "STACKWEIGHTS_DATABASE_URL"
_SQLITE_BUSY_SECONDS = 30
# Without these, a host that vanishes leaves requests hanging for many minutes.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}


class Database:
    """One database. Creating it does not connect."""

    def __init__(self, url: str) -> None:
        self.url = _parse_url(url)
        self.is_postgres = self.url.get_backend_name() == "postgresql"
        self.engine = _postgres_engine(self.url) if self.is_postgres else _sqlite_engine(self.url)

    def __str__(self) -> str:
        """Where it is, without the password, which may also sit in the query."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries; nothing is committed."""
        with _outages_as_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """One transaction. Those that name the same `lock` run one at a time, on any host."""
        with _outages_as_errors(), self.engine.connect() as connection:
            connection.execution_options(writes=True)
            with connection.begin():
                # SQLite has one writer at a time anyway.
                if lock and self.is_postgres:
                    key = zlib.crc32(f"stackweights.{lock}".encode())
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
                yield connection

    def close(self) -> None:
        self.engine.dispose()


def current_time(connection: sa.Connection) -> datetime:
    """The database's clock, which is the only one that workers on different hosts share."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    now: datetime = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return now.astimezone(UTC)


@contextmanager
def _outages_as_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        outage = sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError
        # SQLite reports a damaged file with the bare base class.
        if not isinstance(error, outage) and type(error) is not sa.exc.DatabaseError:
            raise
        # Only the first line: later ones can quote the statement.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        logger.warning("database_unavailable", extra={"cause": cause})
        message = "The database cannot be used right now. Try again shortly."
        raise UnavailableError("database_unavailable", message) from error


def _parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        query = {**_POSTGRES_TIMEOUTS, **url.query}
        return url.set(drivername="postgresql+psycopg", query=query)
    if backend == "sqlite" and url.database and ":memory:" not in url.database:
        return sa.URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))
    # The value is not quoted, since it may hold a password.
    raise InputError(
        "invalid_setting",
        f"{_SETTING} must be sqlite:///PATH (a file, which fit processes can share) or "
        "postgresql://USER:PASSWORD@HOST:PORT/NAME.",
        _SETTING,
    )


def _postgres_engine(url: sa.URL) -> sa.Engine:
    return sa.create_engine(url, pool_pre_ping=True, pool_timeout=10, hide_parameters=True)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    folder = Path(str(url.database)).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"The folder {folder} cannot be created: {error.strerror}. Change {_SETTING}."
        raise InputError("invalid_setting", message, _SETTING) from None
    engine = sa.create_engine(
        url,
        connect_args={"timeout": _SQLITE_BUSY_SECONDS},
        # Writers that wait for their turn must not use up the connections of readers.
        max_overflow=-1,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure_sqlite)
    sa.event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None
    deadline = time.monotonic() + _SQLITE_BUSY_SECONDS
    # The switch to WAL ignores the busy time-out when two processes make it at once.
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA journal_size_limit = 67108864")


def _begin_sqlite(connection: sa.Connection) -> None:
    """Writers take the lock up front, because a later upgrade fails instead of waiting."""
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
