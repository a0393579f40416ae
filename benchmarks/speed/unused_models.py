"""A prediction that needs 5 of 1,500 models, beside a combiner of those 5, in CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import stackweights
from benchmarks.harness import Row, cpu_timed_in_turns, simulate

MODELS, NEEDED = 1_500, 5


def rows(data: Path) -> Iterator[Row]:
    scores, labels = simulate(2_000, MODELS, 2)
    by_name = {f"model_{j}": scores[:, j, 1].copy() for j in range(MODELS)}
    wide = stackweights.fit(by_name, labels, max_models=NEEDED, evaluate=False).combiner
    needed = {name: by_name[name] for name in wide.required_models}
    narrow = stackweights.fit(needed, labels, evaluate=False).combiner
    note = f"they use {len(needed)} and {len(narrow.required_models)} models"
    for n_rows in (1, 2_000):
        batch = {name: values[:n_rows] for name, values in needed.items()}
        jobs = (partial(combiner.predict_proba, batch) for combiner in (wide, narrow))
        seconds = cpu_timed_in_turns(*jobs, turns=300)
        job = f"{NEEDED} of {MODELS:,} models, a batch of {n_rows:,}"
        yield Row(job, f"a combiner of those {NEEDED}", *seconds, 1.5, at_most=True, note=note)
