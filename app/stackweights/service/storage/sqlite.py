"""Connections to a SQLite file that several processes share."""

import sqlite3
import time

import sqlalchemy as sa

_BUSY_SECONDS = 30


def sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        connect_args={"timeout": _BUSY_SECONDS},
        # Writers that wait for their turn must not use up the connections of readers.
        max_overflow=-1,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure)
    sa.event.listen(engine, "begin", _begin)
    return engine


def _configure(connection: sqlite3.Connection, _entry: object) -> None:
    connection.isolation_level = None
    deadline = time.monotonic() + _BUSY_SECONDS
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


def _begin(connection: sa.Connection) -> None:
    """Writers take the lock up front, because a later upgrade fails instead of waiting."""
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
