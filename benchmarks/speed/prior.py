"""Meta-features beside one decision tree, and `/soi` beside `/health`."""

import http.client
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Row, peak_bytes, timed
from benchmarks.servers import Server
from stackweights.prior import SIMILARITIES, Task, compute_meta, shipped_prior
from stackweights.prior.similarity.model import train_similarity
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.corpus_models import save_model
from stackweights.service.storage.corpus_tasks import import_tasks
from stackweights.service.storage.schema import open_database

N_TASKS = 10_000
FAILED_RUNS = 0.02  # so that every pair of algorithms has met on a different set of tasks
REQUESTS = 300
RUN = 30


def rows(data: Path) -> Iterator[Row]:
    yield from meta_feature_rows()
    yield from soi_rows()


def meta_feature_rows() -> Iterator[Row]:
    features, labels = make_classification(100_000, 100, n_informative=20, random_state=0)
    compute_meta(features[:50], labels[:50])
    job = "meta-features, 100,000 × 100"
    ours, _ = timed(lambda: compute_meta(features, labels))
    theirs, _ = timed(lambda: DecisionTreeClassifier(random_state=0).fit(features, labels))
    yield Row(job, "one default decision tree", ours, theirs, target=1)
    peak = peak_bytes(lambda: compute_meta(features, labels))
    sizes = peak / 2**20, features.nbytes / 2**20
    yield Row(f"{job}: memory", "the table", *sizes, target=3, at_most=True, unit="MiB")


def more_tasks(count: int) -> list[Task]:
    """Shipped tasks with other sizes, noisy scores and some failed runs."""
    rng = np.random.default_rng(0)
    shipped = shipped_prior().about("classification").tasks
    return [
        replace(
            task,
            name=f"{task.name}.{i}",
            meta=task.meta | {"n_samples": round(task.meta["n_samples"] * rng.uniform(0.5, 20))},
            results={
                name: score * rng.uniform(0.97, 1)
                for name, score in task.results.items()
                if rng.uniform() > FAILED_RUNS
            },
        )
        for i, task in enumerate(shipped[j] for j in rng.integers(len(shipped), size=count))
    ]


def milliseconds(connection: http.client.HTTPConnection, path: str) -> float:
    start = time.perf_counter()
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise RuntimeError(body.decode())
    return 1e3 * (time.perf_counter() - start)


def soi_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/corpus.db"
        with closing(open_database(url)) as database:
            import_tasks(database, more_tasks(N_TASKS - len(shipped_prior().tasks)), "error")
            save_model(database, train_similarity(load_prior(database).tasks), activate=True)
        server = Server(Path(folder), database_url=url)
        try:
            # The lightest client, since a heavier one would add the same time to both sides.
            connection = http.client.HTTPConnection(urlsplit(server.wait().url).netloc)
            for similarity in SIMILARITIES:
                yield soi_row(connection, similarity)
        finally:
            server.stop()


def soi_row(connection: http.client.HTTPConnection, similarity: str) -> Row:
    """Medians. Every request describes another task and names another ten algorithms."""
    rng = np.random.default_rng(0)
    soi, health = [], []
    for i in range(REQUESTS):
        meta = f"n_samples:{500 + 37 * i},n_features:{5 + i},n_classes:2"
        algorithms = ",".join(
            rng.choice(list(shipped_prior().history("accuracy").counts), 10, replace=False)
        )
        path = f"/soi?meta={meta}&algorithms={algorithms}&similarity={similarity}"
        soi.append(milliseconds(connection, path))
        # In runs, because /health is slower straight after other work, which would flatter /soi.
        if i % RUN == RUN - 1:
            health += [milliseconds(connection, "/health") for _ in range(RUN)]
    job = f"GET /soi, 10 algorithms, {N_TASKS:,} tasks, {similarity}"
    medians = statistics.median(soi), statistics.median(health)
    note = f"first request {soi[0]:,.0f} ms"
    return Row(job, "GET /health", *medians, target=10, at_most=True, unit="ms", note=note)
