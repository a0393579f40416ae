"""Combiners, jobs with their inputs, and API keys."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "combiners",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created_at", TIME, nullable=False, index=True),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("n_models", sa.Integer, nullable=False),
        sa.Column("n_classes", sa.Integer, nullable=False),
        sa.Column("answer", sa.Text, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("heartbeat_at", TIME),
        sa.Column("finished_at", TIME, index=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("content_type", sa.Text),
        sa.Column("content_encoding", sa.Text),
        sa.Column("idempotency_key", sa.String(64), index=True, unique=True),
        sa.Column("fingerprint", sa.String(64)),
        sa.Column("combiner_id", sa.String(32), index=True),
        sa.Column("answer", sa.Text),
        sa.Column("error", sa.Text),
        sa.ForeignKeyConstraint(["combiner_id"], ["combiners.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "job_inputs",
        sa.Column("job_id", sa.String(32), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False, index=True, unique=True),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME),
    )
