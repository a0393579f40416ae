"""What the benchmarks share: inputs, timing and the table of ratios."""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One comparison. `ours` and `theirs` are in `unit`; `target` bounds `theirs / ours` below.

    With `at_most`, the ratio is `ours / theirs` and `target` bounds it above.
    """

    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    at_most: bool = False
    unit: str = "s"
    our_objective: float | None = None
    their_objective: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.at_most else self.theirs / self.ours

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
        return f"{'≤' if self.at_most else '≥'} {self.target:g}: {'met' if met else 'MISSED'}"

    def cells(self) -> list[str]:
        objectives = (self.our_objective, self.their_objective)
        return [
            self.job,
            self.peer,
            f"{self.ours:.3g} {self.unit}",
            f"{self.theirs:.3g} {self.unit}",
            f"{self.ratio:.2f}",
            self.verdict,
            " / ".join(f"{value:.7g}" for value in objectives if value is not None),
            self.note,
        ]


ROW_HEADER = [
    "job",
    "peer",
    "ours",
    "peer's",
    "ratio",
    "target",
    "objectives, ours / peer's",
    "note",
]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def timed(
    job: Callable[[], T],
    repeats: int = 5,
    budget: float = 2.0,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, T]:
    """Median seconds, and the last result. Stops repeating after `budget` seconds.

    Warm the job up first if it compiles or imports anything.
    """
    seconds: list[float] = []
    while True:
        start = clock()
        result = job()
        seconds.append(clock() - start)
        if len(seconds) == repeats or sum(seconds) > budget:
            return statistics.median(seconds), result


def cpu_timed(job: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
    """As `timed`, in the CPU time of all threads: it gains nothing from more cores."""
    return timed(job, repeats, clock=time.process_time)


def cpu_timed_in_turns(*jobs: Callable[[], Any], turns: int = 5) -> list[float]:
    """Each job's median CPU seconds. They take turns, so all meet the same load on the machine."""
    rounds = [[cpu_timed(job, repeats=1)[0] for job in jobs] for _ in range(turns)]
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def peak_bytes(job: Callable[[], Any]) -> int:
    """The most memory that Python and numpy held for the job at once."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder with profiles/, sets/ and the rest"
    )
    return parser


def profile_names(data: Path) -> list[str]:
    return sorted(path.stem for path in (data / "profiles").glob("*.npz"))


def load_profile(data: Path, name: str) -> dict[str, np.ndarray]:
    """The arrays of one profile, with scores as float64."""
    with np.load(data / "profiles" / f"{name}.npz") as file:
        return {key: file[key].astype(float) if "scores" in key else file[key] for key in file}


def simulate(
    n_rows: int, n_models: int, n_classes: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """[n, M, N] probabilities and [n] labels, from models that share most of their errors."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows)
    shared = rng.normal(size=(n_rows, n_classes))
    shared[np.arange(n_rows), labels] += 1.2 + 0.5 * np.log(n_classes)
    scores = np.empty((n_rows, n_models, n_classes))
    for j, noise in enumerate(np.linspace(0.4, 1.2, n_models)):
        powers = np.exp(rng.uniform(0.7, 1.6) * (shared + noise * rng.normal(size=shared.shape)))
        scores[:, j] = powers / powers.sum(axis=1, keepdims=True)
    return scores, labels
