import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from stackweights.core.errors import ConflictError, InputError, UnavailableError
from stackweights.prior import shipped_prior
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import check_schema, open_database
from stackweights.service.storage.tables import metadata

# Imports first, so that all reach the database at the same moment.
MIGRATE_ON_SIGNAL = """
import sys
from stackweights.service.storage.schema import open_database
print(flush=True)
input()
open_database(sys.argv[1])
"""


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    options = {"include_name": lambda name, *_: not (name or "").startswith("procrastinate")}
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


def test_processes_that_start_together_migrate_and_seed_once(database_url):
    command = [sys.executable, "-c", MIGRATE_ON_SIGNAL, database_url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    starters = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.write(b"\n")
    for starter in starters:
        starter.communicate(timeout=120)
    assert [starter.returncode for starter in starters] == [0, 0, 0]
    database = Database(database_url)
    assert len(load_prior(database).tasks) == len(shipped_prior().tasks)
    database.close()


def test_a_database_from_a_newer_release_is_refused(database, database_url):
    check_schema(database)
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="'9999', from a newer release"):
        open_database(database_url)
    with pytest.raises(UnavailableError, match="9999"):
        check_schema(database)


@pytest.mark.parametrize("url", ["mysql://me:hunter2@localhost/db", "hunter2", "sqlite://"])
def test_an_unusable_url_is_explained_and_never_quoted(url):
    with pytest.raises(InputError, match="STACKWEIGHTS_DATABASE_URL must be") as raised:
        Database(url)
    assert "hunter2" not in raised.value.message


def test_a_database_that_cannot_be_opened_is_named_without_its_password(postgres_url, tmp_path):
    (tmp_path / "notes.db").write_text("This is not a database. " * 100)
    missing = postgres_url.replace("@", ":hunter2@") + "_missing"
    for url in (missing, f"sqlite:///{tmp_path}/notes.db"):
        with pytest.raises(UnavailableError, match=url[-8:]) as raised:
            open_database(url)
        assert "hunter2" not in raised.value.message
