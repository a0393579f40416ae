"""Bring a database to this release's schema, seed it, and tell whether it is still usable."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa

from stackweights.core.errors import ConflictError, UnavailableError, show, show_all, verbatim
from stackweights.service.storage.corpus import seed_corpus
from stackweights.service.storage.database import Database, driver_code, driver_reason
from stackweights.service.storage.tables import combiners, jobs, metadata

RELEASE = version("stackweights")

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the revisions inside the package; a checkout has them at its top.
_IN_WHEEL = _PACKAGE / "_migrations"
_MIGRATIONS = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "migrations"
_VERSIONS = sa.table("alembic_version", sa.column("version_num", sa.Text))
_IN_EVERY_SCHEMA = {"combiners", "jobs", "job_inputs", "api_keys"}
_NO_PRIVILEGE, _NO_SCHEMA = "42501", "3F000"


def open_database(url: str) -> Database:
    """Connect, migrate and seed. Processes that do so at the same moment take turns."""
    database = Database(url)
    try:
        with database.write(lock="schema") as connection:
            _upgrade(connection, database)
            seed_corpus(connection)
    except (UnavailableError, sa.exc.DBAPIError) as error:
        database.close()
        cause = error.__cause__ if isinstance(error, UnavailableError) else error
        advice = "Check that it is running and writable, and STACKWEIGHTS_DATABASE_URL."
        if driver_code(cause) in (_NO_PRIVILEGE, _NO_SCHEMA):
            advice = (
                "Its user needs the right to create tables (GRANT CREATE ON SCHEMA) and to write "
                "to them, or else run `stackweights migrate` as a user who has it."
            )
        problem = f"The database {verbatim(str(database))} cannot be used: {driver_reason(cause)}."
        raise UnavailableError("database_unavailable", f"{problem} {advice}") from error
    return database


def check_usable(database: Database) -> None:
    """Raise unless the database answers, has this release's schema, and takes writes."""
    database.check_space()
    with database.read() as connection:
        revision = current_revision(connection)
        if revision != _revisions()[-1]:
            problem = f"The database now has schema {show(revision)}."
            raise UnavailableError(
                "database_changed", f"{problem} Restart on the matching release."
            )
        try:
            for table in (combiners, jobs):
                nothing = sa.select(table.c.id).where(sa.false())
                connection.execute(table.insert().from_select(["id"], nothing, False))
        except sa.exc.OperationalError as error:
            # After a read SQLite does not wait for another writer, whose work is answer enough.
            if not driver_code(error).startswith("SQLITE_BUSY"):
                raise


def current_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_VERSIONS.name):
        return None
    revision: str | None = connection.scalar(_VERSIONS.select())
    return revision


def _upgrade(connection: sa.Connection, database: Database) -> None:
    known, revision = _revisions(), current_revision(connection)
    _check_is_ours(set(sa.inspect(connection).get_table_names()), revision, database)
    if revision is not None and revision not in known:
        raise ConflictError(
            "database_too_new",
            f"The database {database} has schema {show(revision)}, from a newer release; this one "
            f"knows up to {show(known[-1])}. Upgrade Stackweights, or restore an older backup. "
            "Nothing was changed.",
        )
    if revision != known[-1]:
        # Importing Alembic would take a fifth of every start.
        from alembic import command, config

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


def _check_is_ours(tables: set[str], revision: str | None, database: Database) -> None:
    if revision is not None and not tables >= _IN_EVERY_SCHEMA:
        problem = f"another program's alembic_version, at {show(revision)}"
    elif revision is None and (taken := tables & metadata.tables.keys()):
        problem = f"another program's tables named as ours: {show_all(sorted(taken))}"
    else:
        return
    raise ConflictError(
        "database_not_ours",
        f"The database {database} has {problem}. Give Stackweights a database of its own or, on "
        "Postgres, a schema (?options=-csearch_path%3DNAME). Nothing was changed.",
    )


@cache
def _revisions() -> tuple[str, ...]:
    """Oldest first. Each file's name starts with its revision."""
    return tuple(sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py")))
