"""A job names its operation. Those queued before are fits."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("operation", sa.Text, nullable=False, server_default="fit"))
