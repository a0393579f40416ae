"""The tables of the corpus. A change here needs a revision in `migrations/`."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from stackweights.service.storage.database import Database
from stackweights.service.storage.tables import UtcTime, metadata

corpus_tasks = sa.Table(
    "corpus_tasks",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.String(16), nullable=False),
    # JSON. Queries run on the corpus in memory, so the database never looks inside.
    sa.Column("task", sa.Text, nullable=False),
)

similarity_models = sa.Table(
    "similarity_models",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
)

# One row. A process reloads its copy of the corpus when `changes` has moved.
corpus_state = sa.Table(
    "corpus_state",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("changes", sa.BigInteger, nullable=False),
    sa.Column("active_version", sa.Integer, sa.ForeignKey("similarity_models.version")),
)

# What was seeded once is never seeded again, whatever became of it.
corpus_seeds = sa.Table("corpus_seeds", metadata, sa.Column("key", sa.Text, primary_key=True))

# Apart from the corpus, so that learning a fit makes no process reload that.
learned_fits = sa.Table(
    "learned_fits",
    metadata,
    sa.Column("combiner_id", sa.ForeignKey("combiners.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, nullable=False, index=True, unique=True),
    sa.Column("family", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("digest", sa.String(16), nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Index("ix_learned_fits_family_version", "family", "version"),
)

# Finds the families that have a model without reading the others. `model` digests its name.
learned_models = sa.Table(
    "learned_models",
    metadata,
    sa.Column("family", sa.Text, primary_key=True),
    sa.Column("model", sa.String(16), primary_key=True),
    sa.Column("learned_at", UtcTime, nullable=False),
    sa.Index("ix_learned_models_model_learned_at", "model", "learned_at"),
)


def count_change(connection: sa.Connection) -> None:
    """Start a change. The row's lock makes other writers wait until this one ends."""
    connection.execute(corpus_state.update().values(changes=corpus_state.c.changes + 1))


@contextmanager
def changing_corpus(database: Database) -> Iterator[sa.Connection]:
    with database.write() as connection:
        count_change(connection)
        yield connection
