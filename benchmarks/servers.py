"""Real servers, workers and Postgres for benchmarks: the ones that the tests start."""

import sys
from pathlib import Path

# Not imported as `tests.support`, since some installed packages claim the name `tests`.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.processes import Server, Worker, wait_until

__all__ = ["Postgres", "Server", "Worker", "wait_until"]
