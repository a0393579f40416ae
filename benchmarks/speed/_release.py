"""One call, timed in this code and in release 0.1.0, each in a process of its own."""

import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from benchmarks.harness import Row

_ROOT = Path(__file__).parents[2]
_COMMIT = "8d59384"
_PROGRAM = """
import stackweights
from benchmarks.harness import Path, cpu_timed, load_profile
{setup}
print(cpu_timed(lambda: {call}, repeats={repeats})[0])
"""


def beside_release(job: str, setup: str, call: str, repeats: int, turns: int, target: float) -> Row:
    """`setup` and `call` are Python source; `setup` must also warm the call up."""
    program = _PROGRAM.format(setup=setup, call=call, repeats=repeats)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _COMMIT, "app"], cwd=_ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        packages = _ROOT / "app", Path(folder) / "app"
        rounds = [[_seconds(program, package) for package in packages] for _ in range(turns)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return Row(job, "release 0.1.0", ours, theirs, target)


def _seconds(program: str, package_folder: Path) -> float:
    environment = {**os.environ, "PYTHONPATH": str(package_folder)}
    command = [sys.executable, "-c", program]
    return float(subprocess.check_output(command, cwd=_ROOT, env=environment))
