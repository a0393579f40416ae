import pytest


@pytest.fixture(scope="session")
def export_database(postgres):
    """One Postgres database for all these tests, whose tables are temporary."""
    return postgres.create_database()
