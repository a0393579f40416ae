"""One row through `/predict`, by id and by alias, beside `/health` on the same connection."""

import contextlib
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.harness import Row, simulate
from benchmarks.servers import Postgres, Server, post_npz

ROUNDS = 1_500


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        for place, settings in {
            "SQLite": {},
            "SQLite, with a key": {"auth": "required"},
            "Postgres": {"database_url": postgres.create_database()},
            "Postgres, with a key": {
                "database_url": postgres.create_database(),
                "auth": "required",
            },
        }.items():
            with contextlib.ExitStack() as stack:
                server = Server(Path(folder), **settings)
                stack.callback(server.stop)
                yield from one_row(server.wait(), place)


def one_row(server: Server, place: str) -> Iterator[Row]:
    client, (scores, labels) = server.client, simulate(3_000, 12, 2)
    client.headers["X-API-Key"] = server.create_key()
    stored = post_npz(server, scores, labels, name="churn", evaluate=False)["id"]
    client.put("/aliases/churn@live", json={"combiner": stored}).raise_for_status()
    row = {f"model_{j}": [score] for j, score in enumerate(scores[0, :, 1].tolist())}
    bodies = {
        way: json.dumps({"combiner": reference, "scores": row})
        for way, reference in (("id", stored), ("alias", "churn@live"))
    }
    # In turns, so that all three meet the same load on the machine.
    rounds = [
        [seconds(client, "GET", "/health", None)]
        + [seconds(client, "POST", "/predict", body) for body in bodies.values()]
        for _ in range(ROUNDS)
    ]
    health, *predictions = (1e3 * statistics.median(one) for one in zip(*rounds, strict=True))
    for way, taken in zip(bodies, predictions, strict=True):
        job = f"one row of 12 models by {way}, on {place}"
        yield Row(job, "/health", taken, health, 1.6, at_most=True, unit="ms")


def seconds(client: httpx.Client, method: str, path: str, body: str | None) -> float:
    started = time.perf_counter()
    client.request(method, path, content=body).raise_for_status()
    return time.perf_counter() - started
