"""What the service adds to a fit: decoding JSON, the trip over HTTP, and the first request."""

import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from fastapi import FastAPI
from pydantic import create_model

import stackweights
from benchmarks.harness import Row, peak_bytes, simulate, timed
from benchmarks.servers import Server, post_npz
from stackweights.core.limits import Limits
from stackweights.core.parallel import available_cores
from stackweights.service.bodies.json_text import decode_json

MIB = 1024**2
FIRST_FITS = ("auto", "type2", "type3", "ensemsp", "greedy")


def rows(data: Path) -> Iterator[Row]:
    scores, labels = simulate(100_000, 20, 2)
    yield from decoding_rows(scores[:, :, 1], labels)
    yield from decoding_rows(scores, labels)
    yield from http_rows(scores, labels)


def decoding_rows(scores: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    """From the body's bytes, which neither side's memory includes, to an array of scores."""
    body = json.dumps({"scores": scores.tolist(), "labels": labels.tolist()}).encode()
    sides = (lambda: decode_json(body, Limits())["scores"], fastapi_decoder(body, scores.ndim))
    (ours, our_array), (theirs, their_array) = (timed(side, 5, budget=6) for side in sides)
    np.testing.assert_array_equal(our_array, their_array)
    job = f"decoding JSON, {' × '.join(f'{size:,}' for size in scores.shape)}"
    peer = "FastAPI with pydantic"
    yield Row(job, peer, ours, theirs, target=5, note=f"{len(body) / MIB:.0f} MiB of text")
    yield Row(f"{job}: memory", peer, *(peak_bytes(side) / MIB for side in sides), 4, unit="MiB")


def fastapi_decoder(body: bytes, axes: int) -> Callable[[], np.ndarray]:
    """A FastAPI route with a pydantic model, called without a network."""
    nested = list[list[float]] if axes == 2 else list[list[list[float]]]
    model = create_model("Fit", scores=nested, labels=list[int])
    app, arrays = FastAPI(), []

    @app.post("/")
    async def decode(request: model) -> None:
        arrays.append(np.asarray(request.scores))

    async def receive() -> dict:
        return {"type": "http.request", "body": body}

    async def send(message: dict) -> None:
        assert message.get("status", 200) == 200

    def call() -> np.ndarray:
        scope = {"type": "http", "method": "POST", "path": "/", "query_string": b""}
        asyncio.run(
            app(scope | {"headers": [(b"content-type", b"application/json")]}, receive, send)
        )
        return arrays.pop()

    return call


def http_rows(scores: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        server = Server(Path(folder), warm_up=True, fit_processes=2)
        try:
            server.wait()
            yield first_fit_row(server, time.perf_counter() - started)
            for evaluate in (False, True):
                yield npz_row(server, scores, labels, evaluate)
            yield side_by_side_row(server, scores, labels)
        finally:
            server.stop()


def first_fit_row(server: Server, start_seconds: float) -> Row:
    """Each method's first fit beside the median of three later ones; the worst is reported."""
    scores, labels = simulate(3_000, 8, 4)
    models = ["svm", "random_forest", "adaboost", "tree", "logistic", "knn", "mlp", "xgboost"]
    times = {}
    for method in FIRST_FITS:
        fit = partial(
            post_npz, server, scores, labels, method=method, models=models, evaluate=False
        )
        times[method] = timed(fit, repeats=1)[0], timed(fit, repeats=3)[0]
    worst = max(times, key=lambda method: times[method][0] - times[method][1])
    first, later = times[worst]
    note = (
        f"{worst}, the worst of {len(times)} methods: {first:.2f} s, then {later:.2f} s; "
        f"the server took {start_seconds:.1f} s to start"
    )
    peer = "later fits, plus 1 s"
    return Row("the server's first fit", peer, first, later + 1, 1, at_most=True, note=note)


def npz_row(server: Server, scores: np.ndarray, labels: np.ndarray, evaluate: bool) -> Row:
    remote = partial(post_npz, server, scores, labels, evaluate=evaluate)
    local = partial(stackweights.fit, scores, labels, evaluate=evaluate)
    assert remote()["combiner"] == local().combiner.to_dict()
    pairs = [(timed(remote, 1)[0], timed(local, 1)[0]) for _ in range(3 if evaluate else 7)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    job = f"auto from .npz over HTTP, 100,000 × 20 × 2{'' if evaluate else ', evaluate false'}"
    return Row(job, "our library call", ours, theirs, 1.3, at_most=True)


def side_by_side_row(server: Server, scores: np.ndarray, labels: np.ndarray) -> Row:
    """Fits that oversubscribed the cores would take longer together than in turn."""
    fit = partial(post_npz, server, scores, labels)

    def both(clients: int) -> float:
        with ThreadPoolExecutor(clients) as threads:
            return timed(lambda: list(threads.map(lambda _: fit(), range(2))), 3, budget=10)[0]

    note = f"{available_cores()} cores"
    return Row("two such fits at once", "one after the other", both(2), both(1), note=note)
