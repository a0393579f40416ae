"""Fixtures: databases on both back ends, servers and workers."""

import asyncio
import contextlib

import pytest

from support.postgres import Postgres
from support.processes import Server, Worker


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as started:
        yield started


@pytest.fixture
def postgres_url(postgres):
    """An empty Postgres database. Its files are quick to delete only until they reach the disk."""
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database, on each back end in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'stackweights.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    """The same, migrated and seeded."""
    from stackweights.service.storage.schema import open_database

    with contextlib.closing(open_database(database_url)) as opened:
        yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server on SQLite that needs no key. Other tests use it too: change nothing of theirs."""
    with running(Server, tmp_path_factory.mktemp("server")) as start:
        yield start()


@pytest.fixture
def start_server(tmp_path):
    """`start_server(**settings)` gives a server that lasts for this test."""
    with running(Server, tmp_path) as start:
        yield start


@pytest.fixture
def start_worker(tmp_path):
    """`start_worker(database_url=..., **settings)`."""
    with running(Worker, tmp_path) as start:
        yield start


def find_key(database, secret):
    """Who holds this key, as a server asks."""
    from stackweights.service.storage import keys, lookups, postgres_lookups

    kind = postgres_lookups.PostgresLookups if database.is_postgres else lookups.SqliteLookups
    with contextlib.closing(kind(database)) as opened:
        return asyncio.run(keys.look_up_key(opened, keys.digest_of(secret), seconds=60))


@contextlib.contextmanager
def running(kind, folder):
    """Yields a function that starts processes of `kind`; all are stopped on the way out."""
    with contextlib.ExitStack() as stack:

        def start(wait=True, **settings):
            process = kind(folder, **{"shutdown_seconds": 1, **settings})
            stack.callback(process.stop)
            return process.wait() if wait else process

        yield start
