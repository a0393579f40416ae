"""What the report adds to a fit that has nothing to learn, at 1,000 classes, in CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, cpu_timed
from benchmarks.speed._problems import Case


def rows(data: Path) -> Iterator[Row]:
    Case.of(data, (200, 3, 3)).fit("equal", evaluate=True)
    case = Case.of(data, (5_000, 4, 1_000))
    seconds = (cpu_timed(partial(case.fit, "equal", evaluate))[0] for evaluate in (True, False))
    yield Row(f"equal with its report, {case.name}", "without it", *seconds, 5, at_most=True)
