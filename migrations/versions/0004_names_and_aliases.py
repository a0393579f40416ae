"""Names, versions and aliases; and combiners that have no classes, or came without a report."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _allow_null(sa.Column("metric", sa.Text))
    _allow_null(sa.Column("n_rows", sa.BigInteger))
    _allow_null(sa.Column("n_classes", sa.Integer))
    problem = sa.Column("problem", sa.Text, nullable=False, server_default="classification")
    for column in (problem, sa.Column("name", sa.Text), sa.Column("version", sa.Integer)):
        op.add_column("combiners", column)
    op.create_index("ix_combiners_name_version", "combiners", ["name", "version"], unique=True)
    op.create_table(
        "names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("combiner_id", sa.String(32), nullable=False, index=True),
        sa.ForeignKeyConstraint(["combiner_id"], ["combiners.id"]),
    )
    op.create_table(
        "alias_moves",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("combiner_id", sa.String(32)),
        sa.Column("reference", sa.Text),
        sa.Column("moved_at", TIME, nullable=False),
        sa.Column("key_name", sa.Text),
    )


def _allow_null(column: sa.Column[Any]) -> None:
    """SQLite cannot alter a column, and rebuilding the table would delete its jobs by cascade."""
    name = column.name
    if op.get_bind().dialect.name != "sqlite":
        op.alter_column("combiners", name, nullable=True)
        return
    op.execute(f"ALTER TABLE combiners RENAME COLUMN {name} TO former")
    op.add_column("combiners", column)
    op.execute(f"UPDATE combiners SET {name} = former")
    op.drop_column("combiners", "former")
