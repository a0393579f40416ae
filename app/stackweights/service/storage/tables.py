"""The tables of combiners, aliases, jobs and keys. A change needs a revision in `migrations/`."""

import re
import uuid
from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData()


class UtcTime(sa.TypeDecorator[datetime]):
    """A time that comes back in UTC from either back end."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.astimezone(UTC) if value else None

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def new_id() -> str:
    return uuid.uuid4().hex


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{1,32}", text) is not None


def has_id(table: sa.Table, given: str) -> sa.ColumnElement[bool]:
    """Match a caller's id. Other text, which a driver might refuse, matches nothing."""
    return table.c.id == given if is_id(given) else sa.false()


combiners = sa.Table(
    "combiners",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False, index=True),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("problem", sa.Text, nullable=False, server_default="classification"),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("metric", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("n_rows", sa.BigInteger),
    sa.Column("n_models", sa.Integer, nullable=False),
    sa.Column("n_classes", sa.Integer),
    # JSON as text, not jsonb, so that the answer comes back byte for byte.
    sa.Column("answer", sa.Text, nullable=False),
    sa.Index("ix_combiners_name_version", "name", "version", unique=True),
)

# Outlives a name's combiners, so that no version number is given twice.
names = sa.Table(
    "names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Column("combiner_id", sa.ForeignKey("combiners.id"), nullable=False, index=True),
)

# A log that is only added to. It outlives both the alias and the combiners that it names.
alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("action", sa.String(16), nullable=False),
    sa.Column("combiner_id", sa.String(32)),
    sa.Column("reference", sa.Text),
    sa.Column("moved_at", UtcTime, nullable=False),
    sa.Column("key_name", sa.Text),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("operation", sa.Text, nullable=False, server_default="fit"),
    sa.Column("status", sa.String(16), nullable=False, index=True),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("heartbeat_at", UtcTime),
    sa.Column("finished_at", UtcTime, index=True),
    # Counts every start, and fences out the writes of earlier ones.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    # Counts only the starts that ended in a death.
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    sa.Column("progress", sa.Double, nullable=False, default=0.0),
    sa.Column("stage", sa.Text),
    sa.Column("content_type", sa.Text),
    sa.Column("content_encoding", sa.Text),
    sa.Column("idempotency_key", sa.String(64), index=True, unique=True),
    sa.Column("fingerprint", sa.String(64)),
    # A stored result is referred to; only one with `store: false` is held here.
    sa.Column("combiner_id", sa.ForeignKey("combiners.id", ondelete="CASCADE"), index=True),
    sa.Column("answer", sa.Text),
    sa.Column("error", sa.Text),
)

# In pieces, since both back ends cap one value near 1 GB, and no process need hold it whole.
job_inputs = sa.Table(
    "job_inputs",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False, index=True, unique=True),
    sa.Column("scopes", sa.Text, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("revoked_at", UtcTime),
)
