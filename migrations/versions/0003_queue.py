"""Procrastinate's tables, on Postgres only.

They hold nothing but tickets, which are issued again from `jobs`. So a release that needs a newer
Procrastinate schema can drop and recreate them.
"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager

        # The script has percent signs that are not placeholders.
        options = {"no_parameters": True}
        connection.exec_driver_sql(SchemaManager.get_schema(), execution_options=options)
