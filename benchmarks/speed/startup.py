"""The start-up of the command, as whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row

_PAIRS = 15
_DEMO_SECONDS = 60


def rows(data: Path) -> Iterator[Row]:
    command = str(Path(sys.executable).with_name("stackweights"))
    with tempfile.TemporaryDirectory() as cache:
        # Both sides run from bytecode, as after `pip install`; the first pair writes it.
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        environment["PYTHONPYCACHEPREFIX"] = cache
        pair = ([command, "--help"], [sys.executable, "-c", "import numpy"])
        rounds = [[_seconds(side, environment) for side in pair] for _ in range(1 + _PAIRS)]
    ours, theirs = (statistics.median(side) for side in zip(*rounds[1:], strict=True))
    yield Row("stackweights --help", 'python -c "import numpy"', ours, theirs, 2, at_most=True)
    demo = _seconds([command, "demo"], dict(os.environ))
    yield Row("stackweights demo", "one minute", demo, _DEMO_SECONDS, 1, at_most=True)


def _seconds(command: list[str], environment: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start
