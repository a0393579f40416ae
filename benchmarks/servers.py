"""Real servers, workers and Postgres for benchmarks: the ones that the tests start."""

import sys
from pathlib import Path

import numpy as np

# Not imported as `tests.support`, since some installed packages claim the name `tests`.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import durability
from support.http import NPZ, as_npz
from support.postgres import Postgres, free_port
from support.processes import Server, Worker, wait_until

__all__ = ["Postgres", "Server", "Worker", "durability", "free_port", "post_npz", "wait_until"]


def post_npz(server: Server, scores: np.ndarray, labels: np.ndarray, **options: object) -> dict:
    """The client's time to write the file counts."""
    file = as_npz(options, scores=scores, labels=labels)
    response = server.client.post("/fit-weights", content=file, headers=NPZ)
    return response.raise_for_status().json()
