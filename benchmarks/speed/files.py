"""Reading a wide CSV of 1,000,000 rows and 20 models, beside pyarrow's own reader."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Row, simulate, timed
from stackweights.core.limits import Limits
from stackweights.files import read_fit_files

N_ROWS, N_MODELS = 1_000_000, 20
_PAIRS = 3


def rows(data: Path) -> Iterator[Row]:
    scores, labels = simulate(N_ROWS, N_MODELS, 2)
    scores = scores[:, :, 1]
    order = np.random.default_rng(0).permutation(N_ROWS)
    cases = {
        "ids in order, all digits": (np.arange(N_ROWS), scores),
        "ids shuffled, 6 decimals": (order, scores.round(6)),
        "text ids shuffled, 6 decimals": (
            np.strings.add("row", order.astype(str)),
            scores.round(6),
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "oof.csv"), Path(folder, "small.csv")
        for case, (ids, values) in cases.items():
            _write(path, ids, labels, values)
            _write(small, ids[:100], labels[:100], values[:100])
            job = f"read a CSV of {N_ROWS:,} × {N_MODELS}, {case}"
            in_id_order = values if ids[1] == 1 else values[np.argsort(order)]
            found = _read(path)["scores"].values()
            assert all(map(np.array_equal, found, in_id_order.T))
            assert len(found) == N_MODELS
            times = _seconds(lambda: _read(path), lambda: pyarrow.csv.read_csv(path))
            (ours, our_cpu), (theirs, their_cpu) = times
            size = path.stat().st_size / 2**20
            note = f"{size:.0f} MiB, sorted by id; {our_cpu / their_cpu:.2f} times the CPU time"
            yield Row(job, "pyarrow.csv.read_csv", ours, theirs, 2, at_most=True, note=note)
            peak = _in_fresh_process(_peak_bytes, small, path)
            sizes = (peak / 2**20, values.nbytes / 2**20)
            yield Row("the same, peak memory", "the array", *sizes, 4, at_most=True, unit="MiB")


def _write(path: Path, ids: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> None:
    columns = {"id": ids, "target": labels} | {f"m{j}_oof": scores[:, j] for j in range(N_MODELS)}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _read(path: Path) -> dict[str, Any]:
    return read_fit_files([path], {}, Limits()).fields


def _seconds(*jobs: Callable[[], Any]) -> np.ndarray:
    """[job, (wall, CPU)] medians of runs in turn, so that a drift in speed hits both."""

    def once(job: Callable[[], Any]) -> tuple[float, float]:
        start = time.process_time()
        return timed(job, repeats=1)[0], time.process_time() - start

    return np.median([[once(job) for job in jobs] for _ in range(_PAIRS)], axis=0)


def _in_fresh_process(function: Callable[..., int], *arguments: Any) -> int:
    # A forked or spawned child would start from this process's own peak.
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(function, arguments)


def _peak_bytes(small: Path, large: Path) -> int:
    """Growth of resident memory, since tracemalloc does not see Arrow's."""
    _read(small)
    before = psutil.Process().memory_info().rss
    _read(large)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - before
