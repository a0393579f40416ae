"""The service under load, with real processes and a real Postgres on loopback.

`clients`: many callers keep every fit process busy, while another process times `/health` and
`/predict`. `workers`: the time to finish one queue with one worker, and with two. `sizing`: the
CPU time and memory of a default fit.
"""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.harness import print_table, simulate
from benchmarks.servers import Postgres, Server, Worker, post_npz, wait_until

MIB = 1024**2
ASYNC = {"Prefer": "respond-async"}
SHAPE = (2_000, 8, 3)
PREDICTED_ROWS = 10
QUEUED_JOBS = 40
SIZING_SHAPES = (SHAPE, (100_000, 20, 2), (50_000, 20, 10), (1_000_000, 20, 2))

Line = tuple[str, str, str]


def fit_body(seed: int) -> bytes:
    scores, labels = simulate(*SHAPE, seed=seed)
    return json.dumps({"scores": scores.round(5).tolist(), "labels": labels.tolist()}).encode()


def new_scores() -> list:
    return simulate(PREDICTED_ROWS, *SHAPE[1:])[0].tolist()


def verdict(is_met: bool, target: str) -> str:
    return f"{target}: {'met' if is_met else 'MISSED'}"


def act_as_pipeline(url: str, number: int, until: float) -> Counter:
    """Fit, predict, list, send something wrong, delete; again and again. Counts the statuses."""
    statuses: Counter = Counter()
    body, scores = fit_body(number), new_scores()
    hooks = {"response": [lambda response: statuses.update([response.status_code])]}
    with httpx.Client(base_url=url, timeout=600, trust_env=False, event_hooks=hooks) as client:
        while time.time() < until:
            fit = client.post(
                "/fit-weights", content=body, headers=ASYNC if number % 4 == 0 else {}
            )
            answer = fit.raise_for_status().json()
            while answer.get("status") in ("queued", "running"):
                time.sleep(0.5)
                answer = client.get(fit.headers["location"]).json()
            stored = answer.get("result", answer)["id"]
            statuses["fits"] += 1
            client.post("/predict", json={"combiner": stored, "scores": scores}).raise_for_status()
            client.get("/combiners")
            client.post("/predict", json={"combiner": stored, "scores": "none"})
            client.delete(f"/combiners/{stored}")
    return statuses


def run_clients(url: str, clients: int, until: float) -> Counter:
    with ThreadPoolExecutor(clients) as threads:
        counts = threads.map(lambda number: act_as_pipeline(url, number, until), range(clients))
        return sum(counts, Counter())


def probe(server: Server, prediction: dict, seconds: float) -> dict[str, list[float]]:
    """Latencies in milliseconds, ten a second; and once a second, memory and the pool's state."""
    seen: dict[str, list[float]] = {"/health": [], "/predict": [], "memory": [], "full": []}
    until = time.time() + seconds
    for turn in itertools.takewhile(lambda _: time.time() < until, itertools.count()):
        for method, path, body in (("GET", "/health", None), ("POST", "/predict", prediction)):
            start = time.perf_counter()
            server.client.request(method, path, json=body).raise_for_status()
            seen[path].append(1_000 * (time.perf_counter() - start))
            time.sleep(0.05)
        if turn % 10 == 0:
            seen["memory"].append(sum(resident_mib(server)))
            seen["full"].append(
                "stackweights_fits_running 2.0" in server.client.get("/metrics").text
            )
    return seen


def resident_mib(process: Worker) -> list[float]:
    """The parent first, then each process of its pools."""
    family = [psutil.Process(process.process.pid), *process.pool_processes()]
    return [member.memory_info().rss / MIB for member in family]


def measure_clients(folder: Path, url: str, clients: int, seconds: float) -> Iterator[Line]:
    with contextlib.ExitStack() as stack:
        server = Server(folder, database_url=url, warm_up=True, fit_processes=2)
        stack.callback(server.stop)
        worker = Worker(folder, database_url=url, warm_up=True)
        stack.callback(worker.stop)
        worker.wait()
        stored = server.wait().client.post("/fit-weights", content=fit_body(0)).json()["id"]
        prediction = {"combiner": stored, "scores": new_scores()}
        idle = probe(server, prediction, 5)
        with ProcessPoolExecutor(1, get_context("spawn")) as other_process:
            other_process.submit(new_scores).result()
            load = other_process.submit(run_clients, server.url, clients, time.time() + seconds)
            loaded = probe(server, prediction, seconds)
            statuses = load.result()
        sizes = {"server": resident_mib(server), "worker": resident_mib(worker)}
    yield f"fits by {clients} clients in {seconds:g} s", str(statuses.pop("fits")), ""
    counts = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
    yield "answers", counts, verdict(max(statuses) < 500, "no 5xx")
    yield "samples with the pool full", f"{np.mean(loaded['full']):.0%}", ""
    for path in ("/health", "/predict"):
        yield latency_line(path, idle[path], loaded[path])
    quarters = [np.median(part) for part in np.array_split(loaded["memory"], 4)]
    flat = verdict(quarters[3] <= 1.05 * quarters[1], "last ≤ 1.05 × second")
    yield "server's memory, by quarter", f"{', '.join(f'{q:.0f}' for q in quarters)} MiB", flat
    for name, members in sizes.items():
        yield f"{name}, then its processes", f"{', '.join(f'{m:.0f}' for m in members)} MiB", ""


def latency_line(path: str, idle: list[float], loaded: list[float]) -> Line:
    base, (median, tail) = statistics.median(idle), np.percentile(loaded, [50, 99])
    figures = (
        f"idle {base:.1f} ms; loaded {median:.1f} ms ({median / base:.1f} ×), "
        f"99th percentile {tail:.1f} ms ({tail / base:.1f} ×)"
    )
    return f"{path}, median", figures, verdict(median <= 10 * base, "≤ 10 ×")


def time_queue(folder: Path, url: str, n_workers: int) -> float:
    """Seconds from letting warm workers loose on a full queue to the end of its last job."""
    with contextlib.ExitStack() as stack:
        server = Server(folder, database_url=url)
        stack.callback(server.stop)
        workers = [Worker(folder, database_url=url, warm_up=True) for _ in range(n_workers)]
        for worker in workers:
            stack.callback(worker.stop)
        client = server.wait().client
        paused = [psutil.Process(worker.wait().process.pid) for worker in workers]
        with contextlib.ExitStack() as pause:
            for process in paused:
                process.suspend()
                pause.callback(process.resume)
            bodies = map(fit_body, range(QUEUED_JOBS))
            queued = [client.post("/fit-weights", content=body, headers=ASYNC) for body in bodies]
        start = time.time()
        wait_until(lambda: client.get("/combiners").json()["total"] == QUEUED_JOBS, 900, pause=1)
        jobs = [client.get(response.headers["location"]).json() for response in queued]
    return max(datetime.fromisoformat(job["finished_at"]).timestamp() for job in jobs) - start


def measure_workers(folder: Path, postgres: Postgres) -> Iterator[Line]:
    # A worker stands for one core; alone, it could otherwise spread a fit over all.
    os.environ["OMP_NUM_THREADS"] = "1"
    one, two = (time_queue(folder, postgres.create_database(), count) for count in (1, 2))
    figures = f"one worker {one:.1f} s, two {two:.1f} s ({one / two:.2f} ×)"
    yield f"a queue of {QUEUED_JOBS} fits", figures, verdict(one / two >= 1.6, "≥ 1.6 ×")


def measure_sizing(folder: Path) -> Iterator[Line]:
    with contextlib.ExitStack() as stack:
        server = Server(folder, warm_up=True)
        stack.callback(server.stop)
        # Fit processes run at a lower priority than readers.
        fitter = max(server.wait().pool_processes(), key=psutil.Process.nice)
        threads = stack.enter_context(ThreadPoolExecutor(1))
        for shape in SIZING_SHAPES:
            scores, labels = simulate(*shape)
            before, peak = sum(fitter.cpu_times()[:2]), 0
            fit = threads.submit(post_npz, server, scores, labels)
            while not fit.done():
                peak = max(peak, fitter.memory_info().rss)
                time.sleep(0.02)
            fit.result()
            size = (
                f"{' × '.join(f'{n:,}' for n in shape)} ({scores.nbytes / MIB:.1f} MiB of scores)"
            )
            seconds = sum(fitter.cpu_times()[:2]) - before
            yield f"auto on {size}", f"{seconds:.1f} CPU seconds, peak {peak / MIB:.0f} MiB", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("clients", "sizing", "workers"))
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        url = postgres.create_database()
        parts = {
            "clients": measure_clients(Path(name), url, options.clients, options.seconds),
            "sizing": measure_sizing(Path(name)),
            "workers": measure_workers(Path(name), postgres),
        }
        chosen = (lines for part, lines in parts.items() if options.only in (None, part))
        print_table(("measure", "result", "target"), itertools.chain.from_iterable(chosen))


if __name__ == "__main__":
    main()
