import contextlib
import re
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from stackweights.core.errors import ConflictError, InputError, UnavailableError
from stackweights.prior import shipped_prior
from stackweights.service.storage import schema
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import check_usable, open_database
from stackweights.service.storage.tables import metadata
from support.postgres import free_port

# Imports first, so that all reach the database at the same moment.
MIGRATE_ON_SIGNAL = """
import sys
from stackweights.service.storage.schema import open_database
print(flush=True)
input()
open_database(sys.argv[1])
"""


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection)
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
    check_usable(database)
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="'9999', from a newer release"):
        open_database(database_url)
    with pytest.raises(UnavailableError, match="9999"):
        check_usable(database)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@localhost/db",
        "hunter2",
        "sqlite://",
        "postgresql://me:hunter2@a,b/db?no=1",
    ],
)
def test_an_unusable_url_is_explained_and_never_quoted(url):
    with pytest.raises(InputError, match="STACKWEIGHTS_DATABASE_URL must be") as raised:
        Database(url)
    assert "hunter2" not in raised.value.message


def test_a_database_that_cannot_be_opened_is_named_without_its_password(postgres_url, tmp_path):
    (tmp_path / "notes.db").write_text("This is not a database. " * 100)
    missing = postgres_url.replace("@", ":hunter2@") + "_missing"
    reasons = {
        missing: "does not exist",
        f"postgresql://me:hunter2@127.0.0.1:{free_port()}/unheard_of": "Connection refused",
        f"sqlite:///{tmp_path}/notes.db": "file is not a database",
    }
    for url, reason in reasons.items():
        with pytest.raises(UnavailableError, match=f"{url[-8:]} .*{reason}") as raised:
            open_database(url)
        assert "hunter2" not in raised.value.message


def run_sql(url, *statements):
    with contextlib.closing(Database(url)) as database, database.write() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_the_files_names_give_the_order_of_the_revisions():
    scripts = ScriptDirectory(schema._MIGRATIONS).walk_revisions()
    assert [script.revision for script in scripts][::-1] == list(schema._revisions())


@pytest.mark.parametrize("revisions", [["ae1027a6acf"], ["0001"], ["a", "b"]])
def test_another_program_s_alembic_version_is_named_and_left_alone(database_url, revisions):
    inserts = [f"INSERT INTO alembic_version VALUES ('{revision}')" for revision in revisions]
    run_sql(database_url, "CREATE TABLE alembic_version (version_num text)", *inserts)
    with pytest.raises(ConflictError, match="another program's alembic_version"):
        open_database(database_url)
    with contextlib.closing(Database(database_url)) as database, database.read() as connection:
        assert sa.inspect(connection).get_table_names() == ["alembic_version"]


def test_another_program_s_tables_are_named_and_a_schema_gets_around_them(postgres_url):
    run_sql(postgres_url, "CREATE TABLE jobs (title text)", "CREATE SCHEMA ours")
    with pytest.raises(ConflictError, match="tables named as ours: 'jobs'") as raised:
        open_database(postgres_url)
    advised = re.search(r"\((\?options.*)NAME\)", raised.value.message)[1]
    with contextlib.closing(open_database(f"{postgres_url}{advised}ours")) as database:
        check_usable(database)


def test_another_program_s_procrastinate_tables_are_no_obstacle(postgres_url):
    run_sql(
        postgres_url,
        "CREATE TYPE procrastinate_job_status AS ENUM ('todo')",
        "CREATE TABLE procrastinate_jobs (status procrastinate_job_status)",
    )
    with contextlib.closing(open_database(postgres_url)) as database:
        check_usable(database)


def test_a_user_who_may_not_create_tables_is_told_and_can_use_migrated_ones(postgres_url):
    user = f"user_{postgres_url[-12:]}"
    url = postgres_url.replace("//stackweights@", f"//{user}@")
    run_sql(postgres_url, f"CREATE ROLE {user} LOGIN", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(
        UnavailableError, match=r"permission denied for schema public.*GRANT CREATE"
    ):
        open_database(url)
    open_database(postgres_url).close()
    run_sql(postgres_url, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}")
    with contextlib.closing(open_database(url)) as database:
        with pytest.raises(UnavailableError, match="cannot be written: permission denied"):
            check_usable(database)
        run_sql(postgres_url, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {user}")
        check_usable(database)
