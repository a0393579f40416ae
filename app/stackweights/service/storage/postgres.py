"""Connections to Postgres: directly or through a pooler, to one host or the first of several."""

import re
import selectors

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import ConnectionPoolEntry

_SILENCE_SECONDS = 3
# Without these, a host that vanishes leaves requests hanging for many minutes.
_TIMEOUTS = {
    "connect_timeout": str(_SILENCE_SECONDS),
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
# Several hosts, or the folder of a socket, where SQLAlchemy expects one name.
_ONLY_LIBPQ_READS = re.compile(r"[^:]+://([^@]*@)?(?![^?]*@)(%2F|[^/?]*,)", re.IGNORECASE)


def postgres_url(text: str) -> sa.URL:
    """Raises `ValueError` or SQLAlchemy's `ArgumentError` for a malformed one."""
    if _ONLY_LIBPQ_READS.match(text):
        try:
            found = conninfo_to_dict(f"postgresql://{text.partition('://')[2]}")
        except psycopg.ProgrammingError:
            raise ValueError from None
        query = {name: str(value) for name, value in found.items()}
        user, password, name = (query.pop(key, None) for key in ("user", "password", "dbname"))
        url = sa.URL.create("postgresql", user, password, database=name, query=query)
    else:
        url = sa.make_url(text)
    return url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query})


def postgres_engine(url: sa.URL) -> sa.Engine:
    # SQLAlchemy would insist on a port for each host; libpq does not.
    has_list = "," in url.query.get("host", "") and ":" not in url.query["host"]
    hosts = {key: url.query[key] for key in ("host", "port") if has_list and key in url.query}
    engine = sa.create_engine(
        url.difference_update_query(hosts),
        # Behind a pooler, the next transaction's session has not seen a prepared statement.
        connect_args={"prepare_threshold": None, **hosts},
        # What is read after taking a lock must include the work of its last holder.
        isolation_level="READ COMMITTED",
        pool_timeout=10,
        hide_parameters=True,
    )
    sa.event.listen(engine, "checkout", _check_connection)
    sa.event.listen(engine, "handle_error", _leave_a_read_only_session)
    return engine


def _check_connection(
    connection: psycopg.Connection[object], entry: ConnectionPoolEntry, _proxy: object
) -> None:
    """Like `pool_pre_ping`, which would wait for ever on a server that is frozen."""
    try:
        has_answered = _ping(connection.pgconn)
    except psycopg.OperationalError:
        if entry.info.get("has_worked"):
            raise sa.exc.InvalidatePoolError from None
        raise
    if not has_answered:
        raise psycopg.OperationalError(f"no answer within {_SILENCE_SECONDS} seconds")
    entry.info["has_worked"] = True


def _ping(session: psycopg.pq.abc.PGconn) -> bool:
    session.send_query(b";")
    with selectors.DefaultSelector() as selector:
        selector.register(session.socket, selectors.EVENT_READ)
        while selector.select(_SILENCE_SECONDS):
            session.consume_input()
            while not session.is_busy():
                if session.get_result() is None:
                    return True
    return False


def _leave_a_read_only_session(context: ExceptionContext) -> None:
    """New connections find the new primary after a failover, or a setting that was lifted."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
