"""CPU time and memory of a fit with its report, for ten times the rows, models or classes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtri

import stackweights
from benchmarks.harness import Row, cpu_timed, peak_bytes, simulate

MIB = 2**20
# Rows, models, and classes, levels or labels. Each case grows along one of them.
BASES = {"rows": (10_000, 8, 3), "models": (2_000, 10, 3), "classes": (2_000, 6, 5)}


def request(problem: str, n_rows: int, n_models: int, width: int) -> dict:
    if problem in ("classification", "ordinal"):
        return dict(zip(("scores", "labels"), simulate(n_rows, n_models, width), strict=True))
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(n_rows, width if problem == "multilabel" else 1))
    truth = signal + rng.normal(size=signal.shape)
    noise = np.linspace(0.4, 1.2, n_models)[:, None]
    scores = signal[:, None] + noise * rng.normal(size=(n_rows, n_models, signal.shape[1]))
    if problem == "multilabel":
        return {"scores": expit(scores - 1), "labels": (truth > 1).astype(int)}
    if problem == "regression":
        return {"scores": scores[:, :, 0], "labels": truth[:, 0]}
    levels = np.arange(1, width + 1) / (width + 1)
    return {"scores": scores + ndtri(levels), "labels": truth[:, 0], "levels": levels}


def rows(data: Path) -> Iterator[Row]:
    for problem in ("classification", "ordinal", "multilabel", "regression", "quantile"):
        stackweights.fit(**request(problem, 500, 3, 3), problem=problem)
        for axis, (name, base) in enumerate(BASES.items()):
            if (problem, name) == ("regression", "classes"):
                continue
            grown = tuple(size * (10 if k == axis else 1) for k, size in enumerate(base))
            fits = [
                partial(stackweights.fit, **request(problem, *size), problem=problem)
                for size in (grown, base)
            ]
            job = f"{problem}, {' × '.join(f'{size:,}' for size in grown)}"
            peer = f"a tenth of the {name}"
            yield Row(job, peer, *(cpu_timed(fit, repeats=1)[0] for fit in fits), 13, at_most=True)
            yield Row("its memory", peer, *(peak_bytes(fit) / MIB for fit in fits), 13, True, "MiB")
