"""From `stackweights serve` to its first 200 from `/ready`, beside importing the web stack."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.harness import Row
from benchmarks.servers import Server, wait_until

_ROUNDS = 5
_WEB_STACK = "import fastapi, uvicorn, sqlalchemy"
_WITHOUT_STORAGE = "import fastapi, uvicorn"


def rows(data: Path) -> Iterator[Row]:
    with mock.patch.dict(os.environ), tempfile.TemporaryDirectory() as bytecode:
        # Both sides run from bytecode, as after `pip install`; the first round writes it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        rounds = [_round() for _ in range(1 + _ROUNDS)]
    stack, bare, first, later = map(statistics.median, zip(*rounds[1:], strict=True))
    for job, seconds in (("no database and no compiled kernel", first), ("a later one", later)):
        note = f"{seconds / bare:.1f} times {_WITHOUT_STORAGE}"
        yield Row(f"a start until /ready: {job}", _WEB_STACK, seconds, stack, 3, True, note=note)


def _round() -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as name:
        os.environ["NUMBA_CACHE_DIR"] = name
        imports = [_run(code) for code in (_WEB_STACK, _WITHOUT_STORAGE)]
        return *imports, _until_ready(Path(name)), _until_ready(Path(name))


def _run(code: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - start


def _until_ready(folder: Path) -> float:
    with contextlib.ExitStack() as stack:
        server = Server(
            folder, database_url=f"sqlite:///{folder}/a.db", warm_up=True, fit_processes=2
        )
        stack.callback(server.stop)
        (listening,) = wait_until(lambda: server.events("listening"), pause=0.005)
        server.client.get(f"{listening['url']}/ready").raise_for_status()
        return time.perf_counter() - server.started
