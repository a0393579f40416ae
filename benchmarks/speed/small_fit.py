"""What the prior adds to a fit of 50 rows, in CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.harness import Row, cpu_timed_in_turns, load_profile


def rows(data: Path) -> Iterator[Row]:
    for name in ("magic", "satimage"):
        profile = load_profile(data, name)
        few = np.random.default_rng(0).permutation(len(profile["labels"]))[:50]
        scores, labels, models = profile["scores"][few], profile["labels"][few], profile["names"]
        fit = partial(stackweights.fit, scores, labels, models=models, evaluate=False)
        fit()
        ours, plain = cpu_timed_in_turns(fit, partial(fit, prior=False), turns=101)
        note = f"it adds {1_000 * (ours - plain):.1f} ms"
        yield Row(f"50 rows of {name}", "`prior: false`", ours, plain, at_most=True, note=note)
