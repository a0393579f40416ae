"""Tables and repositories, on SQLite or Postgres."""
