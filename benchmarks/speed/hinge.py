"""Hinge with a given `λ` beside liblinear. `_race` has the rules."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.harness import Row, geometric_mean
from benchmarks.speed._race import LAMBDAS, TYPES, Race, cases_on_one_thread


def rows(data: Path) -> Iterator[Row]:
    measured = []
    with cases_on_one_thread(data) as cases:
        for case, kind, strength in product(cases, TYPES, LAMBDAS):
            race = Race.of(case, kind, "hinge", strength)
            measured.append(race.row("liblinear", race.run_liblinear(), 1))
            yield measured[-1]
    ours = geometric_mean(row.ours for row in measured)
    theirs = geometric_mean(row.theirs for row in measured)
    yield Row("hinge, geometric mean of the rows above", "liblinear", ours, theirs, 4)
