"""What the report adds to a fit that has nothing to learn, at 1,000 classes, in CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, cpu_timed_in_turns
from benchmarks.speed._problems import Case


def rows(data: Path) -> Iterator[Row]:
    Case.of(data, (200, 3, 3)).fit("equal", evaluate=True)
    case = Case.of(data, (5_000, 4, 1_000))
    seconds = cpu_timed_in_turns(*(partial(case.fit, "equal", asks) for asks in (True, False)))
    yield Row(f"equal with its report, {case.name}", "without it", *seconds, 5, at_most=True)
