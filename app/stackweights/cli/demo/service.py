"""A service that lasts as long as the demo."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stackweights.core.errors import UnavailableError

_START_SECONDS = 120
_STOP_SECONDS = 10


@contextmanager
def temporary_service() -> Iterator[Callable[[], str]]:
    """Start `serve` on a database of its own. Yields a function that waits for its address."""
    with tempfile.TemporaryDirectory(prefix="stackweights-demo-") as folder:
        log = Path(folder, "service.log")
        settings = {
            "STACKWEIGHTS_DATABASE_URL": f"sqlite:///{Path(folder, 'demo.db')}",
            "STACKWEIGHTS_FIT_PROCESSES": "1",
            "STACKWEIGHTS_WARM_UP": "false",
        }
        inherited = {
            k: v for k, v in os.environ.items() if not k.upper().startswith("STACKWEIGHTS_")
        }
        command = [sys.executable, "-m", "stackweights", "serve", "--port", "0"]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                env=inherited | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        # Being terminated must unwind as Ctrl-C does, or the service would stay behind.
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield lambda: _wait_for_url(process, log)
        finally:
            signal.signal(signal.SIGTERM, handler)
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _wait_for_url(process: "subprocess.Popen[bytes]", log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        has_ended = process.poll() is not None
        lines = log.read_text(errors="replace").split("\n")[:-1]
        for line in lines:
            if '"listening"' in line:
                return str(json.loads(line)["url"])
        if has_ended or time.monotonic() > deadline:
            last = lines[-1][:300] if lines else "it said nothing"
            raise UnavailableError("unavailable", f"The demo's service did not start: {last}")
        time.sleep(0.05)
