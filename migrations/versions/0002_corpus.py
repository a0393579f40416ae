"""The corpus of past tasks, and its similarity models."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "corpus_tasks",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.String(16), nullable=False),
        sa.Column("task", sa.Text, nullable=False),
    )
    op.create_table(
        "similarity_models",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
    )
    state = op.create_table(
        "corpus_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("changes", sa.BigInteger, nullable=False),
        sa.Column("active_version", sa.Integer, sa.ForeignKey("similarity_models.version")),
    )
    op.bulk_insert(state, [{"id": 1, "changes": 0}])
    op.create_table("corpus_seeds", sa.Column("key", sa.Text, primary_key=True))
