"""Nothing. In release 0.1.0 this made Procrastinate's tables, which are no longer read."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
