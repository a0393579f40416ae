"""Bring a database to this release's schema, and seed it."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from stackweights.core.errors import ConflictError, UnavailableError, show
from stackweights.service.storage.corpus import seed_corpus
from stackweights.service.storage.database import Database

RELEASE = version("stackweights")

_PACKAGE = Path(__file__).parents[2]


def open_database(url: str) -> Database:
    """Connect, migrate and seed. Processes that do so at the same moment take turns."""
    database = Database(url)
    try:
        with database.write(lock="schema") as connection:
            _upgrade(connection, database)
            seed_corpus(connection)
    except UnavailableError as error:
        message = (
            f"The database {database} cannot be used. Check that it is running and that "
            "STACKWEIGHTS_DATABASE_URL is right."
        )
        raise UnavailableError(error.code, message) from error
    return database


def check_schema(database: Database) -> None:
    """Raise unless the database answers, and still has this release's schema."""
    with database.read() as connection:
        revision = current_revision(connection)
    if revision != _revisions()[0]:
        message = f"The database now has schema {show(revision)}. Restart on the matching release."
        raise UnavailableError("database_changed", message)


def current_revision(connection: sa.Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _upgrade(connection: sa.Connection, database: Database) -> None:
    known = _revisions()
    revision = current_revision(connection)
    if revision is not None and revision not in known:
        raise ConflictError(
            "database_too_new",
            f"The database {database} has schema {show(revision)}, from a newer release; this one "
            f"knows up to {show(known[0])}. Upgrade Stackweights, or restore an older backup. "
            "Nothing was changed.",
        )
    config = _alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


@cache
def _revisions() -> tuple[str, ...]:
    """Newest first."""
    scripts = ScriptDirectory.from_config(_alembic_config()).walk_revisions()
    return tuple(script.revision for script in scripts)


def _alembic_config() -> Config:
    """A wheel carries the revisions inside the package; a checkout has them at its top."""
    installed = _PACKAGE / "_migrations"
    folder = installed if installed.is_dir() else _PACKAGE.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
