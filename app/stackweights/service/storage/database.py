"""SQLite or Postgres behind one face, with outages turned into one clear error."""

import contextlib
import logging
import re
import time
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from stackweights.core.errors import InputError, UnavailableError, verbatim
from stackweights.service.storage.sqlite import sqlite_engine

logger = logging.getLogger(__name__)

_SETTING = "STACKWEIGHTS_DATABASE_URL"
# By Postgres's SQLSTATE or SQLite's name. The first two show only once there is much to write.
_FULL = ("53100", "SQLITE_FULL", "SQLITE_IOERR")
_REFUSED = (*_FULL, "25006", "42501", "SQLITE_READONLY")
_FULL_IS_REMEMBERED_SECONDS = 10


class Database:
    """One database. Creating it does not connect."""

    def __init__(self, url: str) -> None:
        self.is_postgres = bool(re.match(r"postgres(ql)?[:+]", url))
        try:
            self.url, self.engine = _open_postgres(url) if self.is_postgres else _open_sqlite(url)
        except (sa.exc.ArgumentError, ValueError):
            # The value is not quoted, since it may hold a password.
            raise InputError(
                "invalid_setting",
                f"{_SETTING} must be sqlite:///PATH (a file, which fit processes can share) or "
                "postgresql://USER:PASSWORD@HOST:PORT/NAME.",
                _SETTING,
            ) from None
        except OSError as error:
            problem = f"The folder {error.filename} cannot be created: {error.strerror}."
            raise InputError("invalid_setting", f"{problem} Change {_SETTING}.", _SETTING) from None
        self._full_until, self._why_full = 0.0, ""

    def __str__(self) -> str:
        """Where it is, without the password, which may also sit in the query."""
        place = {key: value for key, value in self.url.query.items() if key in ("host", "port")}
        return self.url.set(query=place).render_as_string(hide_password=True)

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries; nothing is committed."""
        with self._outages_as_errors(), self.engine.connect() as connection:
            yield connection

    @contextlib.contextmanager
    def write(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """One transaction. Those that name the same `lock` run one at a time, on any host."""
        with self._outages_as_errors(), self.engine.connect() as connection:
            connection.execution_options(writes=True)
            with connection.begin():
                if lock:
                    take_lock(connection, lock)
                yield connection

    def check_space(self) -> None:
        """Raise if a write has just failed for lack of it."""
        if time.monotonic() < self._full_until:
            raise UnavailableError("database_unavailable", self._why_full)

    def close(self) -> None:
        self.engine.dispose()

    @contextlib.contextmanager
    def _outages_as_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            code, cause = driver_code(error), driver_reason(error)
            outage = sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError
            if code.startswith(_REFUSED):
                message = f"The database cannot be written: {cause}."
            # SQLite reports a damaged file with the bare base class.
            elif isinstance(error, outage) or type(error) is sa.exc.DatabaseError:
                # This cause names hosts and users, so it is for the log alone.
                message = "The database cannot be used right now. Try again shortly."
            else:
                raise
            if code.startswith(_FULL):
                self._full_until = time.monotonic() + _FULL_IS_REMEMBERED_SECONDS
                self._why_full = message
            logger.warning("database_unavailable", extra={"cause": cause})
            raise UnavailableError("database_unavailable", message) from error


def take_lock(connection: sa.Connection, name: str) -> None:
    """Hold `name` until the transaction ends. SQLite has one writer at a time anyway."""
    if connection.dialect.name == "postgresql":
        key = zlib.crc32(f"stackweights.{name}".encode())
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))


def current_time(connection: sa.Connection) -> datetime:
    """The database's clock, which is the only one that workers on different hosts share."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    now: datetime = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return now.astimezone(UTC)


def driver_code(error: BaseException | None) -> str:
    original = getattr(error, "orig", None)
    return getattr(original, "sqlstate", None) or getattr(original, "sqlite_errorname", "")


def driver_reason(error: BaseException | None) -> str:
    """Only the first line: later ones can quote the statement."""
    return verbatim(str(getattr(error, "orig", error)).partition("\n")[0].strip(" ."))


def _open_postgres(text: str) -> tuple[sa.URL, sa.Engine]:
    from stackweights.service.storage.postgres import postgres_engine, postgres_url

    url = postgres_url(text)
    return url, postgres_engine(url)


def _open_sqlite(text: str) -> tuple[sa.URL, sa.Engine]:
    given = sa.make_url(text)
    if given.get_backend_name() != "sqlite" or ":memory:" in (given.database or ":memory:"):
        raise ValueError
    path = Path(str(given.database)).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    url = sa.URL.create("sqlite", database=str(path))
    return url, sqlite_engine(url)
