"""The fits that the service has learned, and an index of their models."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    combiner = sa.ForeignKey("combiners.id", ondelete="CASCADE")
    op.create_table(
        "learned_fits",
        sa.Column("combiner_id", sa.String(32), combiner, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("family", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("digest", sa.String(16), nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Index("ix_learned_fits_family_version", "family", "version"),
    )
    op.create_table(
        "learned_models",
        sa.Column("family", sa.Text, primary_key=True),
        sa.Column("model", sa.String(16), primary_key=True),
        sa.Column("learned_at", sa.DateTime(timezone=True), nullable=False),
        sa.Index("ix_learned_models_model_learned_at", "model", "learned_at"),
    )
