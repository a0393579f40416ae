"""Time and memory from 100,000 to 1,000,000 rows, and the widest problems."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import stackweights
from benchmarks.harness import Row, peak_bytes, simulate, timed

MIB = 2**20
METHODS = {
    "auto": "auto",
    **{f"hinge, type {t}": {"name": "linear", "type": t, "lambda": 1e-3} for t in (1, 2, 3)},
    **{
        f"{loss.replace('_', ' ')}, type 2": {"name": "type2", "loss": loss, "lambda": 1e-3}
        for loss in ("squared_hinge", "least_squares", "logistic")
    },
    "lpboost": {"name": "lpboost", "lambda1": 2},
    "ensemsp": {"name": "ensemsp", "lambda1": 2, "lambda2": 1},
}
ORDERINGS = [{"better": f"model_{j}", "worse": f"model_{j + 1}"} for j in range(19)]
WIDE = [
    ((2_000, 500, 2), ("auto", "type1", "type2", "lpboost")),
    ((3_000, 10, 100), ("auto", "type1", "type2")),
]


def rows(data: Path) -> Iterator[Row]:
    scores, labels = simulate(1_000_000, 20, 2)
    jobs = {name: {"method": method, "evaluate": False} for name, method in METHODS.items()}
    jobs["ensemsp"]["orderings"] = ORDERINGS
    jobs["auto with its held-out report"] = {}
    for name, fields in jobs.items():
        small = partial(stackweights.fit, scores[:100_000], labels[:100_000], **fields)
        large = partial(stackweights.fit, scores, labels, **fields)
        small()
        seconds = timed(large, repeats=3)[0], timed(small, repeats=3)[0]
        yield Row(f"{name}, 1,000,000 × 20 × 2", "100,000 rows", *seconds, 13, at_most=True)
        memory = (peak_bytes(large) + scores.nbytes) / MIB, scores.nbytes / MIB
        yield Row("its peak memory, scores included", "the scores", *memory, 3, True, "MiB")
    yield from wide_rows()


def wide_rows() -> Iterator[Row]:
    for shape, methods in WIDE:
        fit = partial(stackweights.fit, *simulate(*shape), evaluate=False)
        plain = timed(partial(fit, method="equal"))[0]
        for method in methods:
            seconds, result = timed(partial(fit, method=method), repeats=1)
            job = f"{method} with its own search, {' × '.join(map(str, shape))}"
            note = result.report["solver"]["status"]
            yield Row(job, "`equal`", seconds, plain, at_most=True, note=note)
