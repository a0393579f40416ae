"""A fit that runs on the service while the caller does something else."""

import math
import time
from collections.abc import Callable
from typing import Any

from stackweights.client.connection import Connection, path_segment
from stackweights.core.errors import ConflictError, error_from_response
from stackweights.fitting.result import FitResult

Progress = Callable[[float, str], None]

_FIRST_POLL_SECONDS = 0.02
_SLOWEST_POLL_SECONDS = 1.0


class Job:
    """A queued fit. Get one from `Client.submit`, or later from `Client.job(id)`."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._connection = connection
        self._path = f"/jobs/{path_segment(id, 'id')}"

    def status(self) -> str:
        """One of queued, running, succeeded, failed and cancelled, as of now."""
        return str(self._state()["status"])

    def wait(self, timeout: float | None = None, *, progress: Progress | None = None) -> FitResult:
        """The fit's result, or its error. `progress(share, stage)` is called at every poll.

        After `timeout` seconds this raises `TimeoutError`, and the job goes on.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        pause = _FIRST_POLL_SECONDS
        while True:
            state = self._state()
            if progress is not None:
                progress(state["progress"], state.get("stage") or state["status"])
            if state["status"] not in ("queued", "running"):
                return self._outcome(state)
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                message = f"Job {self.id} is still {state['status']} after {timeout:g} s."
                raise TimeoutError(f"{message} Wait again, or cancel it.")
            time.sleep(min(pause, remaining))
            pause = min(1.3 * pause, _SLOWEST_POLL_SECONDS)

    def cancel(self) -> None:
        """Stop the fit. Raises `ConflictError` if it has already succeeded or failed."""
        self._connection.send("DELETE", self._path, repeatable=True)

    def _state(self) -> Any:
        return self._connection.ask("GET", self._path)

    def _outcome(self, state: Any) -> FitResult:
        if state["status"] == "succeeded":
            return FitResult.from_dict(state["result"])
        if state["status"] == "failed":
            raise error_from_response(state["error"]["status"], state)
        raise ConflictError("job_cancelled", f"Job {self.id} was cancelled. Submit it again.")

    def __repr__(self) -> str:
        return f"<Job {self.id} at {self._connection.url}>"
