"""A regression of a million rows with its report, beside AutoGluon's selection alone.

    python -m benchmarks.regression.speed

Times are CPU seconds, summed over threads: the best of three runs.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import stackweights
from benchmarks.harness import peak_bytes, print_table
from benchmarks.regression.peers import autogluon_selection
from benchmarks.regression.simulated import simulate


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def rows() -> Iterator[list[str]]:
    scores, labels = simulate(1_000_000, 20)
    stackweights.fit(scores[:500], labels[:500])
    autogluon_selection(scores[:500], labels[:500], "rmse")
    for metric in ("rmse", "mae"):
        job = partial(stackweights.fit, scores, labels, metric=metric)
        peer = partial(autogluon_selection, scores, labels, metric)
        ours, theirs = np.min([(cpu_seconds(job), cpu_seconds(peer)) for _ in range(3)], axis=0)
        yield [metric, f"{ours:.2f} s", f"{theirs:.2f} s", f"{peak_bytes(job) / scores.nbytes:.2f}"]


if __name__ == "__main__":
    print_table(["metric", "ours", "AutoGluon", "our peak memory over the scores'"], rows())
